"""python -m tests.fuzz SCHEMATHESIS [its options]: fuzzes every route of a scratch node that cannot dial out."""

import json
import re
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import httpx

from tests.support.credits import ALL_SCOPES, ok
from tests.support.node import PASSWORD, bearer
from tests.support.processes import Processes

HERE = Path(__file__).parent
# These never end, or wait for as long as they are asked to.
ENDLESS = r"^/api/events$|:subscribe$|^/a/.*/owner/inbox$"
# These take away the credential or the things that the rest need, so they go last.
DESTRUCTIVE = r"^DELETE |/logout$"
ROOMY = ("--anonymous-rate", "1000000", "--login-rate", "1000000")


def start_sealed_node(processes):
    processes.env["PYTHONPATH"] = str(HERE / "sealed")
    node = processes.node(*ROOMY)
    probe = processes.start(sys.executable, "-c", f"import socket; socket.socket().connect(('127.0.0.1', {node.port}))")
    probe.wait_for("sealed off")
    del processes.env["PYTHONPATH"]
    return node


def populate(node, http):
    """Returns a header for each credential, and a real value for each name in a path or a body."""

    def post(path, body, token=node.key):
        return ok(http.post(path, json=body, headers=bearer(token) | {"Idempotency-Key": str(uuid.uuid4())}))

    token = node.add_agent("echo", access="public")
    node.tunnel(token, "--echo")
    node.operate("credits", "grant", "echo", "1000")
    merchant_id = post("/v1/merchants", {"name": "Shop", "domain": "shop.example"})["id"]
    node.operate("merchant", "verify", merchant_id)
    merchant_key = post(f"/v1/merchants/{merchant_id}/api-keys", {"scopes": ALL_SCOPES})["key"]
    offer_id = post(f"/v1/merchants/{merchant_id}/offers", {"name": "Unit", "priceUc": "10"})["id"]
    task_id = post("/api/send", {"to": "alice", "text": "Well?"}, token)["result"]["task"]["id"]
    real_ids = {
        "handle": "echo",
        "task_id": task_id,
        "run_id": task_id,
        "merchant_id": merchant_id,
        "offer_id": offer_id,
        "offerId": offer_id,
        "to": "echo",
        "url": "https://receiver.example",
        "redemption_id": post("/v1/vouchers", {"offerId": offer_id, "maxAmountUc": "10"}, token)["redemptionId"],
        "agent_id": ok(http.get("/v1/me", headers=bearer(token)))["agentId"],
        "token_id": post("/api/addresses/echo/tokens", {})["id"],
        "webhook_id": post("/api/webhooks", {"url": "https://receiver.example"})["webhook"]["id"],
    }
    signed_in = http.post("/api/login", json={"email": "alice@example.com", "password": PASSWORD})
    session = f"Cookie: {signed_in.headers['Set-Cookie'].partition(';')[0]}"
    return session, f"Authorization: Bearer {token}", f"Authorization: Bearer {merchant_key}", real_ids


def main(schemathesis, *options):
    program = Path(schemathesis).absolute()
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        node = start_sealed_node(processes)
        with httpx.Client(base_url=node.url, trust_env=False) as http:
            session, agent, merchant, real_ids = populate(node, http)
            paths = ok(http.get("/openapi.json"))["paths"]
        environment = processes.env | {
            "SCHEMATHESIS_HOOKS": str(HERE / "hooks.py"),
            "FUZZ_REAL_IDS": json.dumps(real_ids),
        }

        def fuzz(header, wanted):
            names = [
                f"{method.upper()} {path}"
                for path, operations in paths.items()
                for method, operation in operations.items()
                if wanted(f"{method.upper()} {path}", {way for ways in operation["security"] for way in ways})
            ]
            command = [program, "--config-file", HERE / "schemathesis.toml", "run", f"{node.url}/openapi.json"]
            command += ["--header", header, "--exclude-path-regex", ENDLESS, *options]
            command += [f"--include-name={name}" for name in names]
            return subprocess.run(command, env=environment, cwd=folder).returncode

        def spares(name):
            return not re.search(DESTRUCTIVE, name)

        failures = [
            fuzz(session, lambda name, ways: spares(name) and ("session" in ways or not ways)),
            fuzz(agent, lambda name, ways: spares(name) and "address_token" in ways),
            fuzz(merchant, lambda name, ways: spares(name) and "merchant_key" in ways),
            fuzz(session, lambda name, ways: name.startswith("DELETE ")),
            fuzz(session, lambda name, ways: name.endswith("/logout")),
        ]
        node.operate("verify")
        if "Traceback" in node.process.output:
            sys.exit(node.process.output)
        sys.exit(max(failures))


main(*sys.argv[1:])
