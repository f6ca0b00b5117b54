"""Send a message to an agent or a person.

With no TEXT, or with -, the text is read from standard input. Prints the task's id, or with --wait its output.

\b
Exit codes with --wait: 0 completed, 1 an error, 3 failed, rejected or canceled,
4 timed out (the task goes on), 5 the task asks you.
"""

import os
import time
from typing import Any
from uuid import uuid4

import click
import msgspec

from posthouse.cli import inputs, parameters
from posthouse.cli.api import Api, RequestFailed, with_api
from posthouse.cli.following import PAUSE_S, Follower, Result
from posthouse.cli.money import credits_as_uc
from posthouse.cli.terminal import echo, json_option, print_json
from posthouse.wire.a2a.metadata import APPROVAL, TASK_HEADER
from posthouse.wire.a2a.types import Task
from posthouse.wire.ids import fold_handle
from posthouse.wire.tasks.questions import OWNER
from posthouse.wire.tasks.scheduling import Priority

# How long to try a node that is away. An agent at work knows that its node exists, and would fail its task.
PATIENCE_S, AGENT_PATIENCE_S = 3.0, 60.0


_TRACE_HEADERS = ("traceparent", "tracestate")


class _SendResult(msgspec.Struct):
    task: Task


class _SendReply(msgspec.Struct):
    result: _SendResult


@click.command()
@click.argument("words", nargs=-1, metavar="@HANDLE [TEXT]...")
@click.option("--owner", is_flag=True, help="With an address token: ask the agent's owner, and name no handle.")
@click.option("--approval", is_flag=True, help="Ask a person to approve or reject, and take no other answer.")
@click.option(
    "--budget",
    "budget_uc",
    type=credits_as_uc,
    metavar="CREDITS",
    help="The most that your workspace may spend unasked, in this task and all below it. Also in dollars: '$2'.",
)
@click.option("--priority", type=click.Choice([each.value for each in Priority], case_sensitive=False))
@click.option("--deadline", type=parameters.duration, help="Fail the task if it has not ended after this long.")
@inputs.wait_option
@inputs.timeout_option
@inputs.data_option
@click.option("--file", "files", multiple=True, type=inputs.file, metavar="PATH|URL", help="Attach this. Repeatable.")
@click.option("--tag", "tags", multiple=True, type=inputs.tag, metavar="NAME=VALUE", help="Tag the task. Repeatable.")
@click.option("--task", "task_id", metavar="ID", help="Continue this task.")
@click.option("--context", "context_id", metavar="ID", help="Continue this conversation.")
@json_option
@with_api
def command(
    api: Api,
    words: tuple[str, ...],
    owner: bool,
    approval: bool,
    budget_uc: str | None,
    priority: str | None,
    deadline: float | None,
    wait: bool,
    timeout_s: float | None,
    data: msgspec.Raw | None,
    files: list[dict[str, str]],
    tags: list[tuple[str, str]],
    task_id: str | None,
    context_id: str | None,
    as_json: bool,
) -> None:
    if not owner and not words:
        raise click.UsageError("name the recipient: posthouse send @HANDLE TEXT")
    to, words = (OWNER, words) if owner else (fold_handle(words[0]), words[1:])
    text = inputs.text(words, or_stdin=data is None and not files)
    if not (text.strip() or data or files):
        raise click.UsageError("there is nothing to send: give text, --data or --file")
    fields: dict[str, Any] = {"to": to, "text": text, "data": data, "files": files, "tags": dict(tags)}
    fields |= {"messageId": str(uuid4()), "budgetUc": budget_uc, "priority": priority, "deadlineSeconds": deadline}
    fields |= {"taskId": (task_id or "").strip().lower(), "contextId": context_id}
    fields |= {"metadata": {APPROVAL: True} if approval else None}
    task = _send(api, {name: value for name, value in fields.items() if value})
    if wait or timeout_s:
        echo(f"Sent task {task.id}.", err=True)
        raise SystemExit(Follower(api, task.id, as_json).run(timeout_s))
    if as_json:
        print_json(Result.of(task))
    else:
        echo(task.id)


def _send(api: Api, body: dict[str, Any]) -> Task:
    """The message's id makes a retry safe."""
    parent_id = os.environ.get("LAGRANGE_TASK_ID", "").strip()
    deadline = time.monotonic() + (AGENT_PATIENCE_S if parent_id else PATIENCE_S)
    passed_on = {TASK_HEADER: parent_id, **{name: os.environ.get(name.upper(), "") for name in _TRACE_HEADERS}}
    headers = {name: value for name, value in passed_on.items() if value.isascii() and value.isprintable() and value}
    while True:
        try:
            return api.call("POST", "/api/send", _SendReply, body=body, headers=headers).result.task
        except RequestFailed as error:
            if not error.is_passing or time.monotonic() > deadline:
                raise
        time.sleep(PAUSE_S)
