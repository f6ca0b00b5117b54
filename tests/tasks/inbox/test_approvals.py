import pytest

from posthouse.actors.identity.approvals import (
    Approval,
    ApprovalOutcome,
    Decided,
    Verdict,
    request_approval,
    withdraw_approval,
)
from posthouse.actors.identity.directory import DIRECTORY, Directory
from posthouse.runtime.actor import handler
from posthouse.runtime.change import Change
from tests.support.a2a import RpcError
from tests.support.inbox import APPROVAL, Desk
from tests.support.node import eventually
from tests.support.notices import InHandler
from tests.support.smtp import smtp  # noqa: F401
from tests.support.workspaces import add_member

HEARD = {}


class PurchaseDecided(Decided):
    purchase: str


@handler
def hear_verdict(directory: Directory, message: PurchaseDecided, change: Change) -> None:
    change.after(HEARD.setdefault(message.verdict.approval_id, []).append, message)


async def open_approval(node, person, **fields):
    ids, approval = [], Approval(person.id, "Pay 5 credits?", node.db.value("SELECT id FROM workspaces"), **fields)
    await node.system.ask(
        DIRECTORY,
        InHandler(lambda change: ids.append(request_approval(change, approval, DIRECTORY, PurchaseDecided("p1")))),
    )
    await node.system.settle()
    return {"id": ids[0]}


async def verdict_on(node, approval):
    await eventually(lambda: HEARD.get(approval["id"]))
    await node.system.settle()
    (message,) = HEARD[approval["id"]]
    assert message.purchase == "p1"
    return message.verdict


async def withdraw(node, approval):
    await node.system.ask(DIRECTORY, InHandler(lambda change: withdraw_approval(change, approval["id"])))


async def test_only_the_person_in_person_decides(node, owner):
    bob, bot = await add_member(node, owner, "bob", "admin"), await node.add_agent(owner, "bot")
    approval = await open_approval(node, owner)
    await node.restart()
    path, key = f"/api/tasks/{approval['id']}/answer", Desk(node, owner)
    (shown,) = (await key.get("/api/inbox"))["tasks"]
    assert (shown["sender"], shown["approval"], shown["inPerson"]) == ("~node", True, True)

    assert (await key.answer(approval, decision="approve")).status_code == 403
    assert (await key.cancel(approval)).status_code == 403
    assert (await key.http.post("/api/tasks/cancel", json={"address": "alice"})).json()["canceled"] == 0
    assert (await Desk(node, bot).answer(approval, decision="approve")).status_code == 404
    assert (await (await node.sign_in(bob)).post(path, json={"decision": "approve"})).status_code == 403
    for attempt in (node.caller(bot, owner).cancel(approval), node.caller(bot, owner).send(taskId=approval["id"])):
        with pytest.raises(RpcError, match="no such task"):
            await attempt
    session = await node.sign_in(owner)
    assert (await session.post(path, json={"text": "hmm"})).status_code == 400
    assert (await session.post(path, json={"decision": "approve", "text": "once"})).status_code == 202

    await withdraw(node, approval)
    assert await verdict_on(node, approval) == Verdict(approval["id"], ApprovalOutcome.APPROVED, owner.id, "once")


async def test_an_agents_approval_does_not_pass_for_the_nodes(node, owner):
    bot = Desk(node, await node.add_agent(owner, "bot"))
    shown = await bot.task(await bot.send("alice", "Pay 5 credits?", metadata={APPROVAL: True, "inPerson": True}))
    assert (shown["sender"], shown["inPerson"]) == ("bot", False)


async def test_the_emailed_link_decides(start_node, smtp):  # noqa: F811
    node = await start_node(smtp.settings)
    owner = await node.add_person("alice")
    approval = await open_approval(node, owner)
    await node.http.post((await smtp.next(owner.email)).link, json={"decision": "reject"})
    assert await verdict_on(node, approval) == Verdict(approval["id"], ApprovalOutcome.REJECTED, owner.id)


async def test_an_approval_expires_or_is_withdrawn_and_never_escalates(node, owner):
    await add_member(node, owner, "bob")
    alice = Desk(node, owner)
    await alice.set_policy(escalateAfter=60, escalateTo="bob")
    expiring = await open_approval(node, owner, expires_ms=node.clock.now_ms() + 3600_000)
    withdrawn = await open_approval(node, owner)
    assert [row["escalateAt"] for row in (await alice.get("/api/waiting"))["waiting"]] == [None, None]

    await withdraw(node, withdrawn)
    node.clock.skip(3600)

    assert (await verdict_on(node, withdrawn)).outcome is ApprovalOutcome.WITHDRAWN
    assert (await verdict_on(node, expiring)).outcome is ApprovalOutcome.EXPIRED
    assert await alice.inbox() == []
