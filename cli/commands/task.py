"""Show a task: its output, or why it has not ended.

With --wait, the exit codes are those of `posthouse send`.
"""

import click
import msgspec

from posthouse.cli import inputs, tasks, whoami
from posthouse.cli.api import Api, with_api
from posthouse.cli.following import Follower, Output
from posthouse.cli.tasks import at
from posthouse.cli.terminal import ago, echo, json_option, line, print_json
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.a2a.types import text_of
from posthouse.wire.tasks.inbox import TaskDetail


@click.command()
@click.argument("task_id", metavar="ID")
@inputs.wait_option
@inputs.timeout_option
@json_option
@with_api
def command(api: Api, task_id: str, wait: bool, timeout_s: float | None, as_json: bool) -> None:
    body = api.call("GET", tasks.task_path(task_id), msgspec.Raw)
    view = api.parse(body, TaskDetail)
    if wait or timeout_s:
        me = whoami.handle(api) if whoami.is_person(api) else None
        raise SystemExit(Follower(api, view.id, as_json, me).run(timeout_s))
    if as_json:
        print_json(body)
        return
    for name, value in _facts(view):
        echo(f"{name:<10}{line(value, 2000)}")
    if view.waiting_on:
        echo("\n".join(["", *tasks.question_lines(view)]))
    if tasks.results(view.task):
        echo()
        output = Output()
        output.snapshot(view.task)
        output.finish_line()


def _facts(view: TaskDetail) -> list[tuple[str, str]]:
    progress, said = view.progress, view.task.status.message
    facts = [
        ("Task", view.id),
        ("Sent", f"{at(view.sender)} to {at(view.recipient)}, {ago(view.created_at)}"),
        ("Title", view.title),
        ("State", view.state.label),
        ("Run", view.run_id if view.run_id and view.run_id != view.id else ""),
        ("Payment", tasks.receipt_line(view.task) or ""),
    ]
    if view.state not in TERMINAL:
        heard = f", last heard {ago(progress.heard_at)}" if progress.heard_at else ""
        facts += [
            ("Why", progress.reason),
            ("Worker", f"{progress.worker}{heard}" if progress.worker else ""),
            ("Attempts", str(progress.attempts or "")),
            *[
                ("Waits for", f"{child.id} to {at(child.recipient)}, {child.state.label}")
                for child in progress.children
            ],
            ("Waits for", f"{progress.hidden} inside another workspace" if progress.hidden else ""),
        ]
    elif view.state is not State.COMPLETED and said is not None:
        facts.append(("Why", text_of(said.parts)))
    return [(name, value) for name, value in facts if value]
