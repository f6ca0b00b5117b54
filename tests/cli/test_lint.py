import json
from functools import partial

import trio
from click.testing import CliRunner

from posthouse.cli.main import main


async def lint(*arguments):
    return await trio.to_thread.run_sync(partial(CliRunner().invoke, main, ["lint", *arguments]))


async def test_lint_grades_a_card_at_a_base_or_at_its_own_url(node, owner):
    await node.add_agent(owner, "worker")
    result = await lint(f"{node.url}/a/worker")
    assert (result.exit_code, result.output) == (0, "conformant\n")

    old = f"{node.url}/a/worker/.well-known/agent.json"
    result = await lint(old)
    assert (result.exit_code, result.output.startswith("warning: supportedInterfaces offers only A2A 0.x")) == (0, True)
    assert json.loads((await lint(old, "--json")).output)["grade"] == "near-conformant"

    result = await lint(f"{node.url}/.well-known/jwks.json")
    assert result.exit_code == 1 and result.output.startswith("error: name is required")

    result = await lint(f"{node.url}/a/nobody")
    assert result.exit_code == 1 and "404" in result.output
