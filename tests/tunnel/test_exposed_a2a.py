import httpx
import pytest

from posthouse.wire.a2a.cards import Interface
from posthouse.wire.dispatch.exposure import is_a2a_call

INTERFACES = [Interface("http://agent/rpc/", "JSONRPC"), Interface("http://agent/rest", "HTTP+JSON")]


@pytest.mark.parametrize(
    ("method", "target", "closed"),
    [
        ("POST", "//RPC;x/?a=1", True),
        ("POST", "/%2572pc", True),
        ("GET", "/rest/tasks", True),
        ("POST", "/rest/tenant/v1/message%3Asend", True),
        ("GET", "/rpc", False),
        ("POST", "/rest/hooks", False),
        ("POST", "/tasks", False),
    ],
)
def test_a2a_calls_are_recognised_however_they_are_spelled(method, target, closed):
    assert is_a2a_call(method, target, INTERFACES) is closed


def test_exposing_an_agent_opens_no_way_round_its_access(processes):
    node, agent = processes.node(), processes.python_server("examples/sdk_agent.py")
    node.tunnel(node.add_agent("counter"), "--to", agent.url, "--expose")
    with httpx.Client(base_url=f"{node.url}/t/counter", headers={"A2A-Version": "1.0"}, trust_env=False) as http:
        assert http.post("/", json={"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}).status_code == 403
        assert http.get("/.well-known/agent-card.json").json()["name"] == "Counter"
