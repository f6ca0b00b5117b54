"""How any subject asks a person to approve something. The tasks subject makes each approval a task to that person.

    class SpendDecided(Decided):
        hold_id: str

    approval_id = request_approval(change, Approval(owner_id, "Pay 5 credits?"), account.key, SpendDecided(hold.id))

The requester's handler of `SpendDecided` then runs exactly once, however the approval ends.
"""

from enum import StrEnum
from uuid import uuid4

import msgspec
from msgspec import Raw

from posthouse.runtime.actor import ActorMessage
from posthouse.runtime.change import Change
from posthouse.wire.codec import encode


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


class ApprovalOutcome(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Verdict(msgspec.Struct, frozen=True):
    approval_id: str = ""
    outcome: ApprovalOutcome = ApprovalOutcome.WITHDRAWN
    # Who decided. After a handover that is not the person who was first asked.
    person_id: str | None = None
    note: str = ""


class Decided(ActorMessage[None], kw_only=True):
    """Subclass this for the message that you want back. `verdict` is filled in on its way."""

    verdict: Verdict = Verdict()


def request_approval(change: Change, approval: Approval, reply_to: str, reply: Decided) -> str:
    """Returns the approval's id. `reply_to` is the key of the actor that handles `reply`."""
    approval_id = str(uuid4())
    change.send(approval_id, OpenApproval(approval, Requester(reply_to, type(reply).__name__, Raw(encode(reply)))))
    return approval_id


def withdraw_approval(change: Change, approval_id: str) -> None:
    """The person may have decided first. Either way, the one verdict says what holds."""
    change.send(approval_id, WithdrawApproval())


class Requester(msgspec.Struct):
    """The actor that asked for an approval, and the message that takes the verdict back to it."""

    key: str
    message_name: str
    message: Raw


class OpenApproval(ActorMessage[None]):
    approval: Approval
    opener: Requester


class WithdrawApproval(ActorMessage[None]):
    pass
