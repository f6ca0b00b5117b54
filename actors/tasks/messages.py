"""What a task can be told, and what it tells the account that pays for it."""

import msgspec

from posthouse.runtime.actor import Message
from posthouse.runtime.subscriptions import Subscription
from posthouse.storage.addresses import Address
from posthouse.storage.tasks import TaskEvent, TaskRow
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.credits.spending import Funding, Purchase
from posthouse.wire.identity import Principal
from posthouse.wire.tunnel import Report


class Call(msgspec.Struct):
    """Who calls which address, and what the call's headers add."""

    caller: Principal
    address: Address
    parent_id: str = ""
    headers_for_agent: dict[str, str] = {}
    # The version of A2A that the caller speaks, which its push notifications must speak too.
    version: str = "1.0"


class Turn(msgspec.Struct, omit_defaults=True):
    """One message from the sender, as it is stored, with the HTTP headers that its agent should see."""

    request: SendRequest
    headers: dict[str, str] = {}


# Gets the task's row each time that it stops: at its end, or to wait for an answer.
Waiter = Subscription[TaskRow]


# From the sender's side. Each reply is the task as that message left it.


class Open(Message[TaskRow | None]):
    """Replies None if the id belongs to a task too old to count as the same request."""

    call: Call
    request: SendRequest
    parent: TaskRow | None
    waiter: Waiter | None
    budget_uc: int | None = None


class Continue(Message[TaskRow]):
    call: Call
    request: SendRequest
    fingerprint: str | None
    waiter: Waiter | None
    budget_uc: int | None = None


class Cancel(Message[TaskRow]):
    by: Principal


class Watch(Message[TaskRow]):
    subscription: Subscription[TaskEvent]


# From the address and its workers.


class Offer(Message[None]):
    worker_id: str


class StoreReports(Message[None]):
    address_id: str
    worker_id: str
    reports: list[Report]


class Resend(Message[None]):
    """The worker is back, and does not have this attempt."""

    attempt: int


class Confirm(Message[None]):
    """The worker is back with an attempt that the address has no lease for."""

    address_id: str
    worker_id: str
    attempt: int


class WorkerLost(Message[None]):
    attempt: int


class CheckSilence(Message[None]):
    attempt: int
    deadline_s: float


# Durable: from timers and from other tasks.


class QueueDeadlinePassed(Message[None]):
    deadline_s: float


class ReviewWait(Message[None]):
    """Does what the wait policy has made due, and sets the timer for what comes next."""


class ChildOpened(Message[None]):
    child_id: str


class ChildEnded(Message[None]):
    pass


class Abandon(Message[None]):
    """Cancels the task, unless it has ended."""

    reason: str


PARENT_CANCELED = Abandon("The task that delegated this one was canceled.")


# Durable, between a paid task and the paying account.


class OrderForTask(Message[None]):
    purchase: Purchase


class OrderWaits(Message[None]):
    # None while it waits for funds.
    approval_id: str | None
    funding: Funding | None = None


class OrderHeld(Message[None]):
    pass


class OrderRefused(Message[None]):
    code: str
    reason: str


class SettleForTask(Message[None]):
    hold_id: str
    # None releases the hold, or drops the order that has none yet.
    captured_uc: int | None = None


class PaidDeadlinePassed(Message[None]):
    pass
