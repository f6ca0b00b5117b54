"""Writes format-1.tar.gz. It runs only on the release that wrote format 1:

git worktree add ../format-1 3e5a026 && cd ../format-1 && make setup
PYTHONPATH=. .venv/bin/python PATH/TO/write_format_1.py PATH/TO/format-1.tar.gz
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import trio

from posthouse.runtime.cell import Cell
from tests.support.credits import ok
from tests.support.hosted import Puller
from tests.support.node import RunningNode, bearer, eventually
from tests.support.paid import Shop, budget
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK, start_receiver


async def fill(node, receiver):
    shop, tasks = await Shop.open(node), {}
    alice, browser = shop.alice, shop.browser
    handles = ("idle", "busy", "puller", "gone", "far")
    idle, busy, puller, gone, far = [await node.add_agent(alice, handle) for handle in handles]
    timed = await node.add_agent(alice, "timed", queueDeadlineSeconds=3600)
    receiver.default.status = 500
    hook = ok(await browser.post("/api/webhooks", json={"url": receiver.url, "events": ["run.completed"]}))

    seller, worker, caller = await shop.connect(), Puppet(), node.caller(alice, busy)
    await node.connect(busy, worker)
    tasks["done"] = await caller.start("a finished errand")
    await (turn := await worker.next()).chunk("all ", "done")
    await turn.finish()
    await receiver.wait(1)
    tasks["waiting"] = await caller.start("ask me")
    await (await worker.next()).finish("input-required", "Which one?")
    await caller.wait(tasks["waiting"], "input-required")
    tasks["leased"] = await caller.start("halfway")
    await (turn := await worker.next()).chunk("stale")
    await turn.status("working")
    await caller.wait(tasks["leased"], "working")

    lost_worker, lost_caller = Puppet(), node.caller(alice, idle)
    tunnel = await node.connect(idle, lost_worker)
    tasks["lost"] = await lost_caller.start("again")
    await lost_worker.next()
    tunnel.stop()
    await eventually(lambda: node.db.value("SELECT queued FROM tasks WHERE id = ?", tasks["lost"]["id"]))
    tasks["queued"] = await lost_caller.start("in line")
    tasks["timed"] = await node.caller(alice, timed).start()
    tasks["orphan"] = await node.caller(alice, gone).start()
    tasks["pulled"] = await node.caller(alice, puller).start()
    await Puller(node, puller).take(tasks["pulled"])
    tasks["question"] = await node.caller(busy, alice).start("Tea?")

    tasks["run"] = await node.caller(alice, shop.agent).start(**budget(350))
    hiring = node.caller(shop.agent, shop.seller, Lagrange_Task=tasks["run"]["id"])
    tasks["held"] = await hiring.start()
    await seller.next()
    tasks["unsettled"] = await hiring.start()
    unsettled = await seller.next()
    tasks["unapproved"] = await hiring.start(**budget(50))
    await shop.approvals(3)  # With the two questions.
    voucher = await shop.hold(7)

    # From here on, letters stay in the store.
    await node.system.settle()
    with mock.patch.object(Cell, "announce"), mock.patch.object(node.system, "announce"):
        await unsettled.finish()
        await hiring.wait(tasks["unsettled"], "completed")
        tasks["unordered"] = await hiring.start()
        ok(await browser.delete("/api/addresses/gone"))
        ok(await browser.patch("/api/addresses/far", json={"endpoint": receiver.url}))
        ok(await node.http.get("/api/runs", headers=bearer(alice.token)))
        tasks["unindexed"] = await lost_caller.start("never folded")
        now_ms = node.clock.now_ms()
        await node.stop()
    parties = (alice, shop.sam, shop.agent, shop.seller, idle, busy, puller, gone, far, timed)
    return {
        "nowMs": now_ms,
        "parties": {party.handle: vars(party) for party in parties},
        "tasks": {name: task["id"] for name, task in tasks.items()},
        "webhook": hook["webhook"]["id"],
        "voucher": voucher,
        "merchantKey": shop.key,
    }


async def main(archive):
    with tempfile.TemporaryDirectory() as scratch:
        async with trio.open_nursery() as nursery:
            node = RunningNode(nursery, Path(scratch), [LOOPBACK])
            await node.start()
            (node.folder / "facts.json").write_text(json.dumps(await fill(node, await start_receiver(nursery))))
            nursery.cancel_scope.cancel()
        with tarfile.open(archive, "w:gz") as packed:
            for name in ("posthouse.db", "posthouse.key", "facts.json"):
                packed.add(node.folder / name, name)


trio.run(main, sys.argv[1])
