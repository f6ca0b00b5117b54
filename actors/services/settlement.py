"""The end of a call, at the account that pays for it."""

from collections.abc import Iterable

from posthouse.actors.credits.account import Account
from posthouse.actors.credits.holds import settle_hold
from posthouse.actors.verification import StoreCheck
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import services
from posthouse.storage.reader import Db
from posthouse.wire.credits.ledger import HoldStatus


class SettleCall(Message[None]):
    call_id: str
    end: HoldStatus
    captured_uc: int


@handler
def settle_call(account: Account, message: SettleCall, change: Change) -> None:
    hold = account.find_hold(message.call_id)
    assert hold is not None
    settle_hold(account, hold, message.end, change, message.captured_uc)


class ServiceCallsAgree(StoreCheck):
    name = "service calls"

    def problems(self, db: Db) -> Iterable[str]:
        return services.problems(db, Account.kind)
