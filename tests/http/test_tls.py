import ssl

import trio
import trustme

from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.wire.settings import Site
from tests.support.a2a import fold


async def test_streams_and_tunnels_work_over_the_nodes_own_tls(start_node, tmp_path, monkeypatch):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.configure_trust(trust)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    node = await start_node(Site(tls_cert=str(tmp_path / "node.pem")))
    url = node.wiring.get(Site).public_url
    assert url.startswith("https://")
    node.http = node.client(base_url=url, verify=trust)
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "echo")
    async with trio.open_nursery() as nursery:
        nursery.start_soon((tunnel := Tunnel(url, agent.token, Echo(), WorkerOptions(1))).run)
        for http2 in (False, True):
            caller = node.caller(owner, agent)
            caller.http = node.client(base_url=url, verify=trust, http2=http2, headers=caller.http.headers)
            async with caller.stream("x" * 500_000) as stream:
                assert fold(await stream.rest()) == "x" * 500_000
            assert stream.response.http_version == ("HTTP/2" if http2 else "HTTP/1.1")
        tunnel.stop()
