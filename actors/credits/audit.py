"""The ledger's part of `posthouse verify`."""

from collections.abc import Iterable

from posthouse.actors.credits.account import Account
from posthouse.actors.credits.holds import EXPIRY_TIMER
from posthouse.actors.verification import StoreCheck
from posthouse.storage.credits import audit
from posthouse.storage.reader import Db


class LedgerBalancesAgree(StoreCheck):
    name = "balances"

    def problems(self, db: Db) -> Iterable[str]:
        return audit.balance_problems(db)


class LedgerHoldsAgree(StoreCheck):
    name = "holds"

    def problems(self, db: Db) -> Iterable[str]:
        return audit.hold_problems(db, Account.kind, EXPIRY_TIMER)


class LedgerPayablesAgree(StoreCheck):
    name = "payables"

    def problems(self, db: Db) -> Iterable[str]:
        return audit.payable_problems(db)
