"""The tools, through the official client."""

import jsonschema

from posthouse.providers.agents.echo import Echo
from tests.support.credits import Market, ok
from tests.support.inbox import ask_sender
from tests.support.mcp import model_of
from tests.support.node import eventually
from tests.support.paid import Shop
from tests.support.puppet import Puppet
from tests.support.workspaces import add_member


async def test_tools_describe_themselves_and_are_offered_only_to_those_who_may_use_them(node, owner):
    viewer, agent = await add_member(node, owner, "vera", "viewer"), await node.add_agent(owner, "bot")
    async with model_of(node, owner.token) as model:
        tools = await model.tools()
    for tool in tools.values():
        assert tool.description
        for schema in (tool.input_schema, tool.output_schema):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
        assert tool.input_schema["additionalProperties"] is False
    spending = [tool for tool in tools.values() if tool.annotations.destructive_hint and tool.name != "cancel_task"]
    assert spending and all("idempotencyKey" in tool.input_schema["required"] for tool in spending)

    async with model_of(node, viewer.token) as model:
        assert all(tool.annotations.read_only_hint for tool in (await model.tools()).values())
        assert (await model.refusal("send_task", to="bot", text="x", idempotencyKey="k"))["code"] == "NOT_ALLOWED"
    async with model_of(node, agent.token) as model:
        assert "search_runs" not in await model.tools()
        assert (await model.refusal("search_runs"))["code"] == "NOT_ALLOWED"


async def test_finding_sending_answering_and_searching(node, owner):
    puppet = Puppet()
    await node.connect(await node.add_agent(owner, "painter", access="public", description="Paints sheds"), puppet)
    async with model_of(node, owner.token) as model:
        assert [found["handle"] for found in (await model.call("find_agents", q="sheds"))["agents"]] == ["painter"]
        assert (await model.call("read_card", handle="painter"))["supportedInterfaces"]

        sending = {"to": "painter", "text": "Paint the bikeshed", "idempotencyKey": "k", "waitSeconds": 0}
        task_id = (await model.call("send_task", **sending))["id"]
        assert (await model.call("send_task", **sending))["id"] == task_id
        assert (await model.refusal("send_task", **sending | {"text": "Paint it"}))["code"] == "IDEMPOTENCY_CONFLICT"
        await ask_sender(await puppet.next(), "Which colour?")
        assert (await model.call("get_task", taskId=task_id, waitSeconds=20))["question"] == "Which colour?"
        assert [task["id"] for task in (await model.call("read_inbox"))["tasks"]] == [task_id]

        await model.call("answer_task", taskId=task_id, text="Green")
        turn = await puppet.next()
        assert turn.text == "Green"
        await turn.chunk("x" * 60_000)
        await turn.finish()
        task = await model.call("get_task", taskId=task_id, waitSeconds=20)
        assert (task["state"], len(task["output"]), task["outputIsCut"]) == ("TASK_STATE_COMPLETED", 50_000, True)

        async def found():
            return (await model.call("search_runs", q="bikeshed"))["runs"]

        assert len(await eventually(found)) == 1
        other_id = (await model.call("send_task", **sending | {"idempotencyKey": "other"}))["id"]
        assert (await model.call("cancel_task", taskId=other_id))["state"] == "TASK_STATE_CANCELED"

        assert "budget" in (await model.refusal("send_task", **sending, budget=5))["message"]
        assert (await model.refusal("get_task", taskId="nothing"))["code"] == "NOT_FOUND"
        node.clock.skip(24 * 3600)
        assert "over 24 hours ago" in (await model.refusal("send_task", **sending))["message"]


async def test_an_agent_asks_its_owner_within_a_task(node, owner):
    agent, puppet = await node.add_agent(owner, "bot"), Puppet()
    await node.connect(agent, puppet)
    await node.connect(await node.add_agent(owner, "echo"), Echo())
    async with model_of(node, agent.token) as bot, model_of(node, owner.token) as person:
        parent = await person.call("send_task", to="bot", text="Plan", idempotencyKey="k", waitSeconds=0)
        await puppet.next()
        asked = await bot.call("ask_person", question="Where?", options=["Rome", "Oslo"], withinTask=parent["id"])
        assert (await person.call("get_task", taskId=asked["id"]))["parentId"] == parent["id"]
        await person.call("answer_task", taskId=asked["id"], choices=[["Oslo"]])
        assert "Oslo" in (await bot.call("get_task", taskId=asked["id"], waitSeconds=20))["output"]
        assert "use send_task" in (await bot.refusal("ask_person", to="echo", question="?"))["message"]


async def test_a_price_beyond_the_budget_waits_for_the_owner_and_no_tool_approves_it(node):
    shop = await Shop.open(node, price_uc=100)
    await shop.connect(Echo())
    async with model_of(node, shop.agent.token) as bot, model_of(node, shop.alice.token) as person:
        task = await bot.call("send_task", to="seller", text="hi", budgetUc="99", idempotencyKey="k")
        assert task["state"] == "TASK_STATE_AUTH_REQUIRED"
        (approval,) = await shop.approvals()
        for model in (bot, person):
            for task_id in (approval["id"], task["id"]):
                await model.refusal("answer_task", taskId=task_id, decision="approve")
        assert await shop.books() == [5000, 0, 0]

        await shop.decide(approval, "approve")

        async def output():
            return (await bot.call("get_task", taskId=task["id"]))["output"]

        assert await eventually(output) == "hi"


async def test_buying_from_a_merchant_once_whether_over_mcp_or_http(node):
    market = await Market.open(node, granted_uc=100)
    async with model_of(node, market.agent.token) as model:
        (offer,) = (await model.call("list_offers"))["offers"]
        quote = await model.call("create_quote", offerId=offer["id"], quantity=30)
        bought = await model.call("create_voucher", quoteId=quote["id"], idempotencyKey="k")
        again = ok(await market.call(market.agent.token, "/v1/vouchers", {"quoteId": quote["id"]}, key="k"))
        assert again["redemptionId"] == bought["redemptionId"]
        assert (await model.call("get_balance"))["heldUc"] == "30"

        too_much = {"offerId": offer["id"], "quantity": 71, "maxAmountUc": "71"}
        assert (await model.refusal("create_voucher", **too_much, idempotencyKey="k"))["code"] == "IDEMPOTENCY_CONFLICT"
        assert (await model.refusal("create_voucher", **too_much, idempotencyKey="l"))["code"] == "INSUFFICIENT_FUNDS"

        first = await model.call("get_history", limit=1)
        second = await model.call("get_history", limit=1, cursor=first["nextCursor"])
        assert [page["entries"][0]["type"] for page in (first, second)] == ["hold", "grant"]


async def test_an_agent_reads_its_mailbox_and_replies(node, owner):
    agent = await node.add_agent(owner, "bot")
    async with model_of(node, agent.token) as bot, model_of(node, owner.token) as person:
        sent = await person.call("send_task", to="bot", text="2 + 2?", data={"a": 1}, idempotencyKey="k", waitSeconds=0)
        (task,) = (await bot.call("read_mailbox", waitSeconds=20))["tasks"]
        assert (task["id"], task["from"], task["text"]) == (sent["id"], "alice", '2 + 2?\n{"a":1}')
        await bot.call("reply_to_task", taskId=task["id"], text="4")
        done = await person.call("get_task", taskId=sent["id"])
        assert (done["state"], done["message"]) == ("TASK_STATE_COMPLETED", "4")
        assert (await bot.call("read_mailbox"))["tasks"] == []


async def test_an_argument_that_is_null_counts_as_left_out(node, owner):
    await node.connect(await node.add_agent(owner, "echo"), Echo())
    async with model_of(node, owner.token) as model:
        nulls = {name: dict.fromkeys(tool.input_schema["properties"]) for name, tool in (await model.tools()).items()}
        sending = nulls["send_task"] | {"to": "echo", "idempotencyKey": "k", "data": {"kept": None}}
        assert (await model.call("send_task", **sending))["output"] == '{"kept":null}'
        for name in ("find_agents", "read_inbox", "get_history", "list_offers"):
            assert await model.call(name, **nulls[name]) == await model.call(name)
        assert "missing required field `to`" in (await model.refusal("send_task", **sending | {"to": None}))["message"]
