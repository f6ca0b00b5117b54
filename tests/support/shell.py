"""The real command, run against a node in the test's own process."""

import json
from functools import partial

import pytest
import trio

from tests.support.node import eventually


class Shell:
    def __init__(self, processes, env):
        self.processes, self.env = processes, env

    async def run(self, *arguments, env=None, **options):
        run = partial(self.processes.run, *arguments, env=self.env | (env or {}), **options)
        return await trio.to_thread.run_sync(run)

    async def json(self, *arguments, **options):
        return json.loads((await self.run(*arguments, "--json", **options)).stdout)

    def start(self, *arguments, env=None):
        return self.processes.start(self.processes.posthouse, *arguments, env=self.env | (env or {}))


async def shows(process, text):
    await eventually(lambda: text in process.output or process.popen.poll() is not None, 60)
    assert text in process.output


async def exit_code(process):
    await eventually(lambda: process.popen.poll() is not None, 60)
    return process.popen.returncode


@pytest.fixture
async def shell(processes, node, owner):
    """Acts as `owner`."""
    return Shell(processes, {"POSTHOUSE_SERVER": node.url, "POSTHOUSE_TOKEN": owner.token})
