"""What happens to a question that nobody answers: reminders, escalation, expiry and handing over."""

from msgspec import Raw

from posthouse.actors.tasks.ending import call_off
from posthouse.actors.tasks.messages import ReviewWait
from posthouse.actors.tasks.observers import Alert
from posthouse.actors.tasks.status import add_note
from posthouse.actors.tasks.task import TaskActor
from posthouse.actors.tasks.waits import alert, schedule, set_timer
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity import addresses
from posthouse.storage.tasks import waits
from posthouse.storage.tasks.waits import WAITS, Wait
from posthouse.wire.a2a.metadata import AWAITING
from posthouse.wire.a2a.states import State
from posthouse.wire.codec import encode
from posthouse.wire.errors import Invalid, NotFound, RateLimited

BETWEEN_REMINDERS_MS = 60_000


@handler
def review_wait(task: TaskActor, message: ReviewWait, change: Change) -> None:
    wait, db, now_ms = task.wait, task.services.db, change.now_ms
    if wait is None:
        return
    policy = waits.policy(db, wait.workspace_id)
    remind, escalate, cancel = (due_ms is not None and due_ms <= now_ms for due_ms in schedule(wait, policy))
    if cancel:
        call_off(task, change, State.CANCELED, f"The question expired with no answer from @{wait.who}.")
        return
    if remind:
        _remind(task, wait, change)
    if escalate and policy.backup_id is not None:
        wait.backup_id = policy.backup_id
        change.write(WAITS.update(wait, "backup_id"))
        alert(task, wait, policy.backup_id, Alert.ESCALATED, change)
    set_timer(db, wait, change)


class Remind(ActorMessage[Wait]):
    pass


@handler
def remind_now(task: TaskActor, message: Remind, change: Change) -> Wait:
    wait = task.wait
    if wait is None:
        raise NotFound("the task is not waiting for anyone")
    if not wait.people:
        raise Invalid(f"the task waits for @{wait.who}, and only people get reminders")
    if wait.reminded_ms is not None and (early_ms := wait.reminded_ms + BETWEEN_REMINDERS_MS - change.now_ms) > 0:
        raise RateLimited("the last reminder went out less than a minute ago", early_ms / 1000)
    _remind(task, wait, change)
    set_timer(task.services.db, wait, change)
    return wait


def _remind(task: TaskActor, wait: Wait, change: Change) -> None:
    wait.reminders, wait.reminded_ms = wait.reminders + 1, change.now_ms
    change.write(WAITS.update(wait, "reminders", "reminded_ms"))
    for person_id in wait.people:
        alert(task, wait, person_id, Alert.REMINDED, change)


class HandOver(ActorMessage[None]):
    """The person may no longer answer. If they were only the backup, the policy picks the next one."""

    person_id: str
    successor_id: str


@handler
def hand_over(task: TaskActor, message: HandOver, change: Change) -> None:
    wait, db = task.wait, task.services.db
    if wait is None or message.person_id not in wait.people:
        return
    if wait.person_id == message.person_id:
        wait.person_id, wait.who = message.successor_id, addresses.of_person(db, message.successor_id).handle
        add_note(task, change, {AWAITING: Raw(encode(wait.who))})
        alert(task, wait, message.successor_id, Alert.HANDED_OVER, change)
    if wait.backup_id in (message.person_id, wait.person_id):
        wait.backup_id = None
    change.write(WAITS.update(wait, "person_id", "who", "backup_id"))
    set_timer(db, wait, change)
