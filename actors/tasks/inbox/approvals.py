"""The node's own approvals, each of which is a task to the person who decides. See identity/approvals.py."""

import msgspec
from msgspec import Raw

from posthouse.actors.identity import ApprovalOutcome, OpenApproval, Requester, Verdict, WithdrawApproval
from posthouse.actors.tasks import waits
from posthouse.actors.tasks.ending import call_off
from posthouse.actors.tasks.intake import new_row
from posthouse.actors.tasks.messages import AddressCall, ChildOpened, Open
from posthouse.actors.tasks.observers import TaskObserver
from posthouse.actors.tasks.task import TaskActor
from posthouse.actors.tasks.turns import add_turn, ask_recipient
from posthouse.runtime.actor import HANDLERS_BY_NAME, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity import addresses
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.waits import Wait, policy
from posthouse.wire.a2a import types as a2a
from posthouse.wire.a2a.metadata import APPROVAL, DECISION
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.codec import decode, encode
from posthouse.wire.identity.principals import Principal, Via
from posthouse.wire.tasks.questions import NODE, Decision, read_question

_THE_NODE = Principal(Via.ANONYMOUS, handle=NODE)


@handler
def open_approval(task: TaskActor, message: OpenApproval, change: Change) -> None:
    approval = message.approval
    call = AddressCall(_THE_NODE, addresses.of_person(task.services.db, approval.person_id))
    asking = a2a.Message(task.key, a2a.Author.USER, [a2a.Part(text=approval.text)], metadata={APPROVAL: Raw(b"true")})
    request = a2a.SendRequest(asking)
    parent = tasks.by_id(task.services.db, approval.parent_id) if approval.parent_id else None
    task.begin(new_row(task, Open(call, request, parent, None), approval.workspace_id, change.now_ms))
    if parent is not None:
        change.send(parent.id, ChildOpened(task.key))
    add_turn(task, change, call, request)
    ask_recipient(task, waits.Asking(read_question(asking), approval.expires_ms, encode(message.opener)), change)


@handler
def cancel_approval(task: TaskActor, message: WithdrawApproval, change: Change) -> None:
    if task.row.state not in TERMINAL:
        call_off(task, change, State.CANCELED, "The approval is no longer needed.")


class Verdicts(TaskObserver):
    def answered(self, task: TaskActor, wait: Wait, by: str, message: a2a.Message, change: Change) -> None:
        if wait.opener is not None:
            decision, text = decode(message.metadata[DECISION], Decision), a2a.text_of(message.parts)
            outcome = ApprovalOutcome.APPROVED if decision is Decision.APPROVE else ApprovalOutcome.REJECTED
            _send(wait.opener, Verdict(wait.task_id, outcome, wait.person_id, "" if text == decision else text), change)

    def wait_ended(self, task: TaskActor, wait: Wait, change: Change) -> None:
        if wait.opener is not None and task.row.state in (State.CANCELED, State.FAILED):
            cancel_ms = waits.schedule(wait, policy(task.services.db, wait.workspace_id)).cancel_ms
            expired = cancel_ms is not None and cancel_ms <= change.now_ms
            _send(
                wait.opener,
                Verdict(wait.task_id, ApprovalOutcome.EXPIRED if expired else ApprovalOutcome.WITHDRAWN),
                change,
            )


def _send(stored_opener: bytes, verdict: Verdict, change: Change) -> None:
    opener = decode(stored_opener, Requester)
    reply = decode(opener.message, HANDLERS_BY_NAME[opener.message_name].message_type)
    change.send(opener.key, msgspec.structs.replace(reply, verdict=verdict))
