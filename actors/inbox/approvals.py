"""How the node itself asks a person to approve something. Each approval is a task to that person.

    class SpendDecided(Decided):
        hold_id: str

    approval_id = request_approval(change, Approval(owner_id, "Pay 5 credits?"), account.key, SpendDecided(hold.id))

The opener's handler of `SpendDecided` then runs exactly once, however the approval ends.
"""

from enum import StrEnum
from uuid import uuid4

import msgspec
from msgspec import Raw

from posthouse.actors.tasks import waits
from posthouse.actors.tasks.intake import new_row, park
from posthouse.actors.tasks.messages import Abandon, Call, ChildOpened, Open
from posthouse.actors.tasks.observers import TaskObserver
from posthouse.actors.tasks.task import Task
from posthouse.runtime.actor import HANDLERS_BY_NAME, Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import addresses, tasks
from posthouse.storage.waits import Wait, policy
from posthouse.wire.a2a import types as a2a
from posthouse.wire.a2a.metadata import APPROVAL, DECISION
from posthouse.wire.a2a.states import State
from posthouse.wire.codec import decode, encode
from posthouse.wire.identity import Principal, Via
from posthouse.wire.questions import NODE, Decision, read_question

_THE_NODE = Principal(Via.ANONYMOUS, handle=NODE)


class Approval(msgspec.Struct):
    person_id: str
    # Stored in the clear, so no secret belongs here.
    text: str
    # Its members can see the approval, and its policy reminds and expires. Without one, only the person sees it.
    # If the person is not in it, or leaves it, the approval goes to its longest-standing owner.
    workspace_id: str | None = None
    expires_ms: int | None = None
    # A task that the workspace sees. The approval joins its run, and is withdrawn if that task is canceled.
    parent_id: str | None = None


class Outcome(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Verdict(msgspec.Struct, frozen=True):
    approval_id: str = ""
    outcome: Outcome = Outcome.WITHDRAWN
    # Who decided. After a handover that is not the person who was first asked.
    person_id: str | None = None
    note: str = ""


class Decided(Message[None], kw_only=True):
    """Subclass this for the message that you want back. `verdict` is filled in on its way."""

    verdict: Verdict = Verdict()


def request_approval(change: Change, approval: Approval, reply_to: str, reply: Decided) -> str:
    """Returns the approval's id. `reply_to` is the key of the actor that handles `reply`."""
    approval_id = str(uuid4())
    change.send(approval_id, OpenApproval(approval, _Opener(reply_to, type(reply).__name__, Raw(encode(reply)))))
    return approval_id


def withdraw_approval(change: Change, approval_id: str) -> None:
    """The person may have decided first. Either way, the one verdict says what holds."""
    change.send(approval_id, Abandon("The approval is no longer needed."))


class _Opener(msgspec.Struct):
    key: str
    message_name: str
    message: Raw


class OpenApproval(Message[None]):
    approval: Approval
    opener: _Opener


@handler
def open_approval(task: Task, message: OpenApproval, change: Change) -> None:
    approval = message.approval
    call = Call(_THE_NODE, addresses.of_person(task.services.db, approval.person_id))
    asking = a2a.Message(task.key, a2a.Author.USER, [a2a.Part(text=approval.text)], metadata={APPROVAL: Raw(b"true")})
    request = a2a.SendRequest(asking)
    parent = tasks.by_id(task.services.db, approval.parent_id) if approval.parent_id else None
    task.begin(new_row(task, Open(call, request, parent, None), approval.workspace_id, change.now_ms))
    if parent is not None:
        change.send(parent.id, ChildOpened(task.key))
    task.add_turn(change, call, request)
    park(task, waits.Asking(read_question(asking), approval.expires_ms, encode(message.opener)), change)


class Verdicts(TaskObserver):
    def answered(self, task: Task, wait: Wait, by: str, message: a2a.Message, change: Change) -> None:
        if wait.opener is not None:
            decision, text = decode(message.metadata[DECISION], Decision), a2a.text_of(message.parts)
            outcome = Outcome.APPROVED if decision is Decision.APPROVE else Outcome.REJECTED
            _send(wait.opener, Verdict(wait.task_id, outcome, wait.person_id, "" if text == decision else text), change)

    def wait_ended(self, task: Task, wait: Wait, change: Change) -> None:
        if wait.opener is not None and task.row.state in (State.CANCELED, State.FAILED):
            cancel_ms = waits.schedule(wait, policy(task.services.db, wait.workspace_id)).cancel_ms
            expired = cancel_ms is not None and cancel_ms <= change.now_ms
            _send(wait.opener, Verdict(wait.task_id, Outcome.EXPIRED if expired else Outcome.WITHDRAWN), change)


def _send(stored_opener: bytes, verdict: Verdict, change: Change) -> None:
    opener = decode(stored_opener, _Opener)
    reply = decode(opener.message, HANDLERS_BY_NAME[opener.message_name].message_type)
    change.send(opener.key, msgspec.structs.replace(reply, verdict=verdict))
