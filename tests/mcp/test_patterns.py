"""A JSON Schema's patterns are ECMA-262, and Python takes much that JavaScript refuses."""

import json

import msgspec
import trio

from posthouse.routes.mcp.toolbox import TOOLS
from tests.support.accounts import ok, with_key
from tests.support.programs import require

PRINT_INVALID = """
for (const pattern of JSON.parse(require("fs").readFileSync(0))) {
  try { new RegExp(pattern, "u") } catch (error) { console.log(error.message) }
}
"""


def patterns_in(value):
    if isinstance(value, dict):
        yield from [value["pattern"]] if isinstance(value.get("pattern"), str) else []
        yield from value.get("patternProperties", ())
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from patterns_in(item)


async def test_every_pattern_that_the_node_publishes_compiles_in_javascript(node, owner):
    documents = [ok(await with_key(node, owner).get(path)) for path in ("/openapi.json", "/v1/services/catalog")]
    documents.append(msgspec.to_builtins([tool.listing for tool in TOOLS.values()]))
    patterns = [set(patterns_in(document)) for document in documents]
    assert all(patterns)
    compiling = [require("node", "nodejs"), "--eval", PRINT_INVALID]
    checked = await trio.run_process(
        compiling, stdin=json.dumps([*set().union(*patterns)]).encode(), capture_stdout=True
    )
    assert checked.stdout.decode() == ""
