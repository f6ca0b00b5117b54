"""`kill -9` of real processes, under load. `make survive` sets KILLS to 200; SEED picks another order and timing."""

import os
import random
import resource
from collections import Counter
from functools import partial

import pytest
import trio

from tests.support.credits import ok
from tests.support.node import bearer, eventually
from tests.support.relay import Relay
from tests.survival.delegation import FLAGS, Delegation
from tests.survival.load import AGENTS, SCRIPT, Load

KILLS, SEED = int(os.environ.get("KILLS", "3")), int(os.environ.get("SEED", "10"))


class Saboteur:
    def __init__(self, processes, node, relay, load, delegation):
        self._processes, self._node, self._relay, self._load = processes, node, relay, load
        self._delegation, self._tokens = delegation, load.tokens | delegation.tokens
        self._flags = dict.fromkeys(AGENTS, ("--exec", SCRIPT)) | FLAGS
        self._chance, self.done = random.Random(SEED), Counter()
        self._tunnels = {agent: self._start_tunnel(agent) for agent in self._flags}

    async def run(self):
        while self.done["kill_node"] + self.done["kill_tunnel"] < KILLS:
            faults = [self.kill_node, self.kill_node, self.kill_tunnel, self.cut, self.lose_replies, self.fill_disk]
            for fault in self._chance.sample(faults, len(faults)):
                await self._load.progress()
                await self._delegation.progress()
                await trio.sleep(self._chance.uniform(0, 0.3))
                await fault()
                self.done[fault.__name__] += 1
        await self._load.progress()

    async def kill_node(self):
        await trio.to_thread.run_sync(self._node.crash_and_restart)

    async def kill_tunnel(self):
        agent = self._chance.choice(list(self._flags))
        self._tunnels[agent].kill()
        self._tunnels[agent] = self._start_tunnel(agent)

    async def cut(self):
        self._relay.cut()

    async def lose_replies(self):
        """The node commits and answers, and nobody hears."""
        self._relay.drops_replies = True
        await trio.sleep(0.2)
        self._relay.cut()
        self._relay.drops_replies = False

    async def fill_disk(self):
        """The kernel refuses the node's writes past the start of any file, which leaves its log room for a while."""
        limit = partial(resource.prlimit, self._node.process.popen.pid, resource.RLIMIT_FSIZE)
        before = limit((4096, limit()[1]))
        http, headers = self._load.http, bearer(self._node.key)

        async def write_is_refused():
            return (await http.put("/api/settings/wait-policy", json={}, headers=headers)).status_code == 503

        await eventually(write_is_refused)
        assert ok(await http.get("/api/tasks", headers=headers))["tasks"]
        limit(before)

    def _start_tunnel(self, agent):
        flags = ("--server", self._load.http.base_url, "--token", self._tokens[agent], *self._flags[agent])
        return self._processes.start(self._processes.posthouse, "tunnel", *flags)


@pytest.mark.timeout(120 + 20 * KILLS)
async def test_nothing_acknowledged_is_lost_and_nothing_is_charged_twice(processes, nursery):
    node = processes.node("--allow-private", "127.0.0.1/32", "--lease-grace-s", "3")
    relay = await Relay(node.port).start(nursery)
    load = Load(f"http://127.0.0.1:{relay.port}", node.data, node.key, SEED)
    await load.prepare(nursery)
    delegation = Delegation(load, node.add_person("bob"))
    await delegation.prepare(nursery)
    saboteur = Saboteur(processes, node, relay, load, delegation)
    async with load.running(), delegation.running():
        await saboteur.run()
    node.process.kill()
    node.operate("verify")
    assert not [log.name for log in processes.folder.glob("*.log") if "Traceback" in log.read_text()]
    print(f"\nseed {SEED}: {dict(saboteur.done)}; survived: {dict(load.finished)}; redelivered: {load.redelivered}")

    print(f"delegating runs: {len(delegation.run_ids)}; model calls: {dict(delegation.model_calls)}")
