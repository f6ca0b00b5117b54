"""An address's retry policy: a task that its agent fails runs again, as the same task and under the same hold."""

from posthouse.actors.tasks.leases import start_afresh, wait_for_worker
from posthouse.actors.tasks.messages import RetryDue
from posthouse.actors.tasks.status import node_message
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import handler
from posthouse.runtime.change import Change
from posthouse.wire.a2a.types import Message, text_of
from posthouse.wire.tasks.lifecycle import Move, Phase
from posthouse.wire.tasks.scheduling import QUEUE_DELAY_MS

RETRY_TIMER = "retry"
MAX_BACKOFF_S = 3600


def back_off(task: TaskActor, verdict: Message | None, change: Change) -> bool:
    """For a task that its agent has failed. Returns whether the address's policy gives it another try."""
    row = task.row
    address = task.services.book.get(row.address_id)
    if row.retries >= address.max_retries or row.phase is not Phase.LEASED:
        return False
    pause_s = min(address.retry_backoff_s * 2**row.retries, max(address.retry_backoff_s, MAX_BACKOFF_S))
    row.retries += 1
    row.agent_task_id, row.deliveries = "", 0  # The agent's own task has ended.
    task.advance(Move.BACK_OFF, change)
    said = text_of(verdict.parts).strip() if verdict else ""
    notice = f"The agent failed the task. Retry {row.retries} of {address.max_retries} follows in {pause_s:g} s."
    start_afresh(task, change, node_message(f"{notice}\n{said}".strip()))
    change.set_timer(RETRY_TIMER, change.now_ms + int(pause_s * 1000), RetryDue())
    return True


@handler
def retry_now(task: TaskActor, message: RetryDue, change: Change) -> None:
    if task.exists and task.row.phase is Phase.RETRYING:
        task.advance(Move.RETRY, change)
        task.row.turn_ms = change.now_ms + QUEUE_DELAY_MS[task.row.priority]
        wait_for_worker(task, change)
