"""What all services share: the catalog, the hold, and the key."""

import re
import socket
import sys

import httpx
import jsonschema
import trio

from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.services import call as call_module
from posthouse.actors.services.catalog import ServiceSettings
from posthouse.providers.services.github import GitHubServiceSettings
from posthouse.storage.services import CALLS
from tests.support.credits import Market, ok, refusal
from tests.support.mcp import model_of
from tests.support.node import bearer
from tests.support.notices import InHandler
from tests.support.processes import ROOT, free_port
from tests.support.services import CREDIT, Customer, answers, works_then_hangs

README, WIDGET, PRICE_UC = "github.get_readme", {"repository": "octo/widget"}, 100_000
CALL = {"service": "github", "action": "get_readme", "input": WIDGET}


async def test_a_service_that_is_off_names_its_setting(node):
    market = await Market.open(node, CREDIT)
    off = await market.call(market.agent.token, "/v1/services/execute", CALL)
    assert refusal(off) == (503, "NOT_CONFIGURED")
    assert "--github-service" in off.text
    services = ok(await market.get(market.agent.token, "/v1/services/catalog"))["services"]
    assert [(each["available"], each["detail"].split()[-1]) for each in services] == [
        (False, "--agentmail"),
        (False, "--github-service"),
    ]


async def test_the_catalog_gives_the_operators_prices_and_those_are_charged(start_node, nursery):
    customer = await Customer.of(start_node, nursery, ServiceSettings((" GitHub.get_readme = 0.000001",), 2))
    _, github = ok(await customer.get(customer.agent.token, "/v1/services/catalog"))["services"]
    actions = {action["id"]: action for action in github["actions"]}
    prices = [(actions[name]["priceUc"], actions[name]["priceUsd"]) for name in ("get_readme", "get_issue")]
    assert prices == [("1", "0.00000001"), ("100000", "0.001")]
    jsonschema.validate(WIDGET, actions["get_readme"]["inputSchema"])

    assert ok(await customer.execute(README, WIDGET))["capturedUc"] == "1"
    assert refusal(await customer.execute(README, WIDGET, maxAmountUc="0")) == (409, "PRICE_ABOVE_MAXIMUM")
    ok(await customer.execute(README, WIDGET))
    assert "--service-rate" in (await customer.execute(README, WIDGET)).text
    assert await customer.spent_and_held() == (2, 0)


def test_a_price_for_no_action_stops_the_node_from_starting(processes):
    done = processes.run("serve", "--port", free_port(), "--service-price", "github.readme=1", expect=1)
    assert "github.get_readme" in done.stderr


async def test_a_key_gives_one_call_and_one_charge(customer):
    calls, given = [], {"number": 7, **WIDGET}

    async def execute():
        calls.append(ok(await customer.execute("github.get_issue", given, "k")))

    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(execute)
    given = dict(reversed(given.items()))
    await execute()
    assert calls == [calls[0]] * 6
    assert (len(customer.github.visits), await customer.spent_and_held()) == (1, (PRICE_UC, 0))
    history = ok(await customer.get(customer.agent.token, "/v1/history"))["entries"]
    assert [(entry["type"], entry["reference"]) for entry in history[:2]] == [
        ("usage", calls[0]["id"]),
        ("hold", calls[0]["id"]),
    ]
    assert refusal(await customer.execute(README, WIDGET, "k")) == (409, "IDEMPOTENCY_CONFLICT")
    assert refusal(await customer.execute(README, WIDGET, "no spaces")) == (400, "INVALID_REQUEST")


async def test_bad_requests_name_what_is_wrong_and_hold_nothing(customer):
    for name, given, status, word in (
        ("gitlab.get_readme", WIDGET, 404, "agentmail, github"),
        ("github.require", WIDGET, 404, "get_readme"),
        (README, {}, 400, "repository"),
        (README, WIDGET | {"branch": "main"}, 400, "branch"),
    ):
        response = await customer.execute(name, given)
        assert response.status_code == status and word in response.text
    assert len(ok(await customer.get(customer.agent.token, "/v1/history"))["entries"]) == 1


async def test_the_owners_limits_apply_before_the_provider_is_called(customer):
    async def as_owner(key):
        body = CALL | {"agentId": customer.agent.id}
        return await customer.browser.post("/v1/owner/run", json=body, headers={"Idempotency-Key": key})

    ok(await customer.set_caps(approvalAboveUc="1", dailyUc=str(PRICE_UC)))
    assert refusal(await customer.execute(README, WIDGET)) == (403, "APPROVAL_REQUIRED")
    assert ok(await as_owner("first"))["agentId"] == customer.agent.id
    assert refusal(await as_owner("second")) == (403, "CAP_EXCEEDED")
    ok(await customer.freeze(True))
    assert refusal(await as_owner("second")) == (403, "FROZEN")
    assert refusal(await customer.execute(README, WIDGET, by=customer.sam)) == (402, "INSUFFICIENT_FUNDS")
    assert (len(customer.github.visits), await customer.spent_and_held()) == (1, (PRICE_UC, 0))


async def test_welcome_credit_pays_for_services(customer):
    ok(await customer.call(customer.agent.token, "/v1/agents/register", {}))
    (welcome_uc,) = await customer.amounts("welcome")
    ok(await customer.execute(README, WIDGET))
    assert await customer.amounts("welcome", "granted") == [welcome_uc - PRICE_UC, 10 * CREDIT]


async def test_a_provider_that_is_broken_slow_or_talks_nonsense_strands_no_credit(customer, monkeypatch):
    monkeypatch.setattr(call_module, "TRY_S", 0.5)
    for fault, words in (
        (answers(500, b"oops"), "HTTP 500"),
        (answers(200, b"<html>"), "not one of its API's"),
        (answers(200, {"path": 5}), "not one of its API's"),
        (answers(200, b'{"path": "\xff"}'), "not one of its API's"),
        (answers(200, {"path": "R", "size": 1, "content": "A"}), "base64"),
        (answers(401, {}), "POSTHOUSE_GITHUB_TOKEN"),
        (works_then_hangs, "took more than"),
    ):
        customer.github.faults.append(fault)
        response = await customer.execute(README, WIDGET, "k")
        assert refusal(response) == (502, "PROVIDER_ERROR")
        assert words in response.json()["message"]
        assert await customer.spent_and_held() == (0, 0)
    monkeypatch.undo()
    ok(await customer.execute(README, WIDGET, "k"))
    assert await customer.spent_and_held() == (PRICE_UC, 0)


async def test_a_provider_that_is_down_strands_no_credit(start_node, nursery):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        customer = await Customer.of(start_node, nursery, GitHubServiceSettings(True, "", url))
        assert "out of reach" in (await customer.execute(README, WIDGET)).text
    assert await customer.spent_and_held() == (0, 0)


async def test_a_model_runs_a_service(customer):
    async with model_of(customer.node, customer.agent.token) as model:
        assert [service["id"] for service in (await model.call("list_services"))["services"]] == ["agentmail", "github"]
        call = await model.call("run_service", **CALL, idempotencyKey="k")
        assert call == ok(await customer.execute(README, WIDGET, "k"))
        customer.github.faults.append(answers(429, {}, {"Retry-After": "30"}))
        assert (await model.refusal("run_service", **CALL, idempotencyKey="l"))["retryAfterSeconds"] == 30


async def test_verify_notices_a_call_that_disagrees_with_its_hold(start_node, nursery):
    customer = await Customer.of(start_node, nursery)
    row = CALLS.get(customer.node.db, ok(await customer.execute(README, WIDGET))["id"])
    row.status = "failed"
    await customer.node.system.ask(DIRECTORY, InHandler(lambda change: change.write(CALLS.update(row, "status"))))
    assert await customer.problems() == {"service calls": [f"call {row.id} disagrees with its hold"]}


def test_the_manuals_example_is_a_whole_service(processes, tmp_path):
    """It is loaded as a module of providers/services/ would be, and the node itself plays its provider."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/services.md").read_text(), re.DOTALL)[1]
    script = tmp_path / "weather.py"
    script.write_text(f"{example}\nfrom posthouse.cli.main import main\nmain()")
    port, data = free_port(), tmp_path / "data"
    url = f"http://127.0.0.1:{port}"
    flags = ("--port", port, "--data", data, "--weather-url", f"{url}/nowhere", "--allow-private", "127.0.0.1/32")
    processes.start(sys.executable, script, "serve", *flags).wait_for("is serving")
    processes.run(
        "user",
        "add",
        "--email",
        "a@example.com",
        "--handle",
        "ann",
        "--password-stdin",
        "--data",
        data,
        stdin="correct horse\n",
    )
    key = processes.run("token", "--api-key", "--email", "a@example.com", "--data", data).stdout.strip()
    processes.run("credits", "grant", "ann", "1", "--data", data)

    body = {"service": "weather", "action": "forecast", "input": {"city": "Atlantis"}}
    headers = bearer(key) | {"Idempotency-Key": "k"}
    response = httpx.post(f"{url}/v1/services/execute", json=body, headers=headers, trust_env=False)
    assert response.json() == {"code": "NOT_FOUND", "message": "no such city"}
