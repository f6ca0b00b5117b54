"""The rules of docs/architecture.md that a program can check."""

import ast
import re

import pytest

from posthouse.cli.main import main
from posthouse.cli.node import settings_types
from posthouse.cli.settings import options
from tests.support.processes import ROOT

LAYERS = {"runtime": 0, "wire": 0, "storage": 1, "providers": 1, "actors": 2, "routes": 3, "tunnel": 3, "cli": 4}
DOCS = "\n".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def imports(path):
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            assert statement.level == 0, f"{path} has a relative import"
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_run_downward_only(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for package, subpackage, *_ in (f"{name}.".split(".") for name in imports(path)):
            assert package != "asyncio", path
            assert package != "apsw" or folder == "storage", path
            if package == "posthouse" and subpackage != folder:
                assert LAYERS[subpackage] < LAYERS[folder], f"{path} imports {subpackage}"


@pytest.mark.parametrize("folder", sorted(set(LAYERS) - {"storage"}))
def test_sql_stays_in_storage(folder):
    sql = re.compile(r"\"(SELECT|WHERE|INSERT INTO|UPDATE|DELETE FROM) ")
    assert [path for path in (ROOT / folder).rglob("*.py") if sql.search(path.read_text())] == []


def test_every_setting_and_command_is_documented():
    flags = [option.opts[0] for option in options(settings_types())]
    commands = [f"posthouse {name}" for name in main.list_commands(None)]
    assert len(set(flags)) == len(flags)
    assert [name for name in flags + commands if f"`{name}" not in DOCS] == []
