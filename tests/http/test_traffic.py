import json

import httpx
from prometheus_client.parser import text_string_to_metric_families

from posthouse.providers.agents.echo import Echo
from posthouse.routes.http.admission import AdmissionSettings
from tests.support.a2a import message, state_of
from tests.support.node import bearer, eventually


async def test_metrics_are_for_operators_only(node, owner):
    await node.caller(owner, await node.add_agent(owner, "worker")).start()
    assert (await node.http.get("/metrics", headers=bearer((await node.add_person("bob")).token))).status_code == 403
    families = text_string_to_metric_families((await node.http.get("/metrics", headers=bearer(owner.token))).text)
    values = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert values["posthouse_request_seconds_count", "POST", "/a/{handle}/rpc", "200"] == 1
    assert values["posthouse_queued_tasks",] == values["posthouse_actor_handled_total", "task"] == 1


async def test_a_busy_workspace_is_shed_and_another_is_served(start_node, nursery):
    node = await start_node(AdmissionSettings(max_open_calls=10))
    busy, quiet = await node.add_person("alice"), await node.add_person("bob")
    slow, echo = await node.add_agent(busy, "slow"), await node.add_agent(quiet, "echo")
    await node.connect(echo, Echo())

    async def batch(size):
        calls = [
            {"jsonrpc": "2.0", "id": n, "method": "SendMessage", "params": {"message": message()}} for n in range(size)
        ]
        return await node.http.post("/a/slow/rpc", json=calls, headers=bearer(busy.token))

    assert (await batch(11)).status_code == 429
    nursery.start_soon(batch, 10)
    await eventually(lambda: node.db.value("SELECT count(*) FROM tasks") == 10)
    refused = await batch(1)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert state_of(await node.caller(quiet, echo).send()) == "completed"
    await node.connect(slow, Echo())

    async def is_served_again():
        return (await batch(10)).status_code == 200

    await eventually(is_served_again)


def test_the_log_names_requests_by_id_and_route_but_holds_no_token(processes):
    node = processes.node("--log-json", "--log-requests")
    response = httpx.get(f"{node.url}/api/decisions/secret-token?a=secret", headers=bearer(node.key), trust_env=False)
    node.process.wait_for(response.headers["X-Request-Id"])
    line = json.loads(node.process.output.splitlines()[-1])
    assert (line["requestId"], line["route"]) == (response.headers["X-Request-Id"], "/api/decisions/{token}")
    assert "secret" not in node.process.output and node.key not in node.process.output


def test_the_doctor_says_what_to_do_next(processes):
    node = processes.node()
    findings = node.operate("doctor").stdout
    assert "ok    Tunnels can connect" in findings and "warn  Mail is off" in findings
    misled = processes.node("--public-url", node.url, name="misled")
    assert "Something else answers there" in misled.operate("doctor", expect=1).stdout
    misled.process.kill()
    assert "posthouse serve" in misled.operate("doctor", expect=1).stdout
