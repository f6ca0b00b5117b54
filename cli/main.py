"""The `posthouse` command. Each subcommand is imported only when it runs, which keeps start-up quick."""

import ast
import importlib
from pathlib import Path

import click

from posthouse.wire.errors import Refusal

_COMMANDS = Path(__file__).parent / "commands"


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem for path in _COMMANDS.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"posthouse.cli.commands.{cmd_name}")
        command: click.Command = module.command
        command.help = command.help or module.__doc__
        return command

    def invoke(self, ctx: click.Context) -> object:
        """A refusal is for the user to read, from however deep in a nursery it came."""
        try:
            return super().invoke(ctx)
        except* Refusal as refusals:
            refusal: BaseException = refusals
            while isinstance(refusal, BaseExceptionGroup):
                refusal = refusal.exceptions[0]
        raise click.ClickException(str(refusal))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in self.list_commands(ctx)])


def _summary(name: str) -> str:
    docstring = ast.get_docstring(ast.parse((_COMMANDS / f"{name}.py").read_bytes())) or ""
    return docstring.partition("\n")[0]


@click.command(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="posthouse")
def main() -> None:
    """An A2A address, a durable mailbox and a credit account for every agent and person."""
