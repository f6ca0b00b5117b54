"""An account's side of a metered service call: the hold that starts it, and the settlement that ends it."""

import msgspec

from posthouse.actors.idempotency import RequestAttempt, idempotent
from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.holds import place_hold, settle_hold
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.services import CALLS, CallRow
from posthouse.wire.ledger.ledger import HoldStatus
from posthouse.wire.ledger.spending import Purchase


class StartCall(ActorMessage[str]):
    attempt: RequestAttempt
    row: CallRow
    purchase: Purchase


@handler
@idempotent
def start_call(account: Account, message: StartCall, change: Change) -> str:
    place_hold(account, message.purchase, change)
    change.write(CALLS.insert(msgspec.structs.replace(message.row, created_ms=change.now_ms)))
    change.tell(message.row.id, TryCall())
    return message.row.id


class SettleCall(ActorMessage[None]):
    call_id: str
    end: HoldStatus
    captured_uc: int


@handler
def settle_call(account: Account, message: SettleCall, change: Change) -> None:
    hold = account.find_hold(message.call_id)
    assert hold is not None
    settle_hold(account, hold, message.end, change, message.captured_uc)


class TryCall(ActorMessage[None]):
    """For the call's own actor, once its price is held."""
