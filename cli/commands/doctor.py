"""Check how a node is set up, and say what to do next (operator)."""

from collections.abc import Iterator
from pathlib import Path

import click
import httpx

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.cli.terminal import echo, json_option, print_json
from posthouse.wire.dispatch.tunnel import PROTOCOL_VERSION
from posthouse.wire.operator.doctor import Checkup, Diagnosis, Severity, check

_UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "cG9zdGhvdXNlIGRvY3Rvcg==",
}


@click.command()
@json_option
@data_option
def command(as_json: bool, data: Path) -> None:
    checkup = ask_node(data, "GET", "/checkup", None, Checkup)
    findings = [*checkup.findings, *_from_outside(checkup)]
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            echo(f"{finding.grade:<5} {finding.check}" + (f"\n      {finding.advice}" if finding.advice else ""))
    if any(finding.grade is Severity.FAIL for finding in findings):
        raise SystemExit(1)


def _from_outside(checkup: Checkup) -> Iterator[Diagnosis]:
    url = checkup.public_url
    yield check(
        "The node is running",
        "The node is not running",
        bool(url),
        "Start it with `posthouse serve`, and run this again.",
        Severity.FAIL,
    )
    if not url:
        return
    reaches, misses = f"{url} reaches this node", f"{url} does not reach this node"
    try:
        with httpx.Client(base_url=url, timeout=10) as http:
            is_this_node = checkup.key_id in http.get("/.well-known/jwks.json").text
            # With no token, the node refuses a WebSocket with 401. A plain request would get another answer.
            handshake = http.get("/tunnel", params={"protocol": PROTOCOL_VERSION}, headers=_UPGRADE)
    except httpx.HTTPError as error:
        yield Diagnosis(misses, Severity.FAIL, f"{error}. Check --public-url, its DNS name and its certificate.")
        return
    yield check(
        reaches, misses, is_this_node, "Something else answers there. Check --public-url and the proxy.", Severity.FAIL
    )
    advice = "Have the proxy pass WebSocket upgrades on /tunnel."
    yield check(
        "Tunnels can connect",
        "Tunnels cannot connect",
        handshake.status_code == httpx.codes.UNAUTHORIZED,
        advice,
        Severity.FAIL,
    )
