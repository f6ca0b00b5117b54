"""How an account records a top-up's progress."""

import msgspec
from msgspec import Raw

from posthouse.actors.credits.account import Account
from posthouse.actors.payments.notices import record_step
from posthouse.runtime.actor import HANDLERS_BY_NAME, Message
from posthouse.runtime.change import Change
from posthouse.storage import payments
from posthouse.storage.payments import TopUp
from posthouse.wire.codec import decode
from posthouse.wire.payments import TopUpStatus, check_move


class Reconcile(Message[None]):
    """For a top-up's reconciler."""


class TopUpEnded(Message[None], kw_only=True):
    """Subclass this for the message that you want back, once. Its fields are filled in on its way."""

    top_up_id: str = ""
    paid: bool = False


class Waiter(msgspec.Struct):
    key: str
    message_name: str
    message: Raw


def save(account: Account, top_up: TopUp, change: Change) -> None:
    account.batch_top_ups[top_up.id] = top_up
    change.write(payments.save(top_up))


def move(account: Account, top_up: TopUp, to: TopUpStatus, change: Change, detail: str | None = None) -> None:
    check_move(top_up.status, to)
    top_up.status, top_up.since_ms, top_up.detail = to, change.now_ms, detail
    if to is not TopUpStatus.AWAITING_PAYMENT:
        top_up.url = None
    if not top_up.is_open:
        record_step(account, to, change)
        _end(top_up, change)
    save(account, top_up, change)
    change.send(top_up.id, Reconcile())


def _end(top_up: TopUp, change: Change) -> None:
    paid = top_up.status is TopUpStatus.PAID
    if not paid:
        top_up.sealed_request = None
    if top_up.waiter is not None:
        waiter = decode(top_up.waiter, Waiter)
        reply = decode(waiter.message, HANDLERS_BY_NAME[waiter.message_name].message_type)
        change.send(waiter.key, msgspec.structs.replace(reply, top_up_id=top_up.id, paid=paid))
