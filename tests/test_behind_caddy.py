"""The shipped Caddyfile, on a real Caddy, with a certificate of the test's own."""

import ssl

import trustme

from tests.support.a2a import Caller, fold
from tests.support.node import bearer, http_client
from tests.support.processes import ROOT, free_port
from tests.support.programs import require


async def test_streams_and_tunnels_pass_through_unbuffered(processes):
    caddy = require("caddy")
    folder, port, authority, trust = processes.folder, free_port(), trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.configure_trust(trust)
    url = f"https://127.0.0.1:{port}"
    node = processes.node("--public-url", url, "--trusted-proxy", "127.0.0.1")
    site = (ROOT / "deploy/Caddyfile").read_text().replace(":8080", f":{node.port}")
    site = site.replace("posthouse.example.com {", f"{url} {{\nbind 127.0.0.1\ntls site.pem site.pem")
    (folder / "Caddyfile").write_text("{\nadmin off\nauto_https off\nocsp_stapling off\n}\n" + site)
    processes.start(caddy, "run").wait_for_port(port)

    agent = processes.python_server("examples/sdk_agent.py")
    tunnel = ("tunnel", "--server", url, "--token", node.add_agent("counter"), "--to", agent.url)
    processes.start(processes.posthouse, *tunnel, env={"SSL_CERT_FILE": str(folder / "ca.pem")}).wait_for("is online")
    async with http_client(base_url=url, verify=trust, headers=bearer(node.key)) as http:
        card = (await http.get("/a/counter/.well-known/agent-card.json")).json()
        caller = Caller(http, card["supportedInterfaces"][0]["url"])
        assert caller.path.startswith(url)
        # The count would take half an hour to end, so whatever arrives was not held back.
        async with caller.stream("100000") as stream:
            await stream.until(lambda seen: fold(seen) == "1 2 3 ")
