"""The ledger's part of `posthouse verify`."""

from collections.abc import Iterable

from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.holds import EXPIRY_TIMER
from posthouse.storage import gateway, services
from posthouse.storage.ledger import audit
from posthouse.storage.reader import Db
from posthouse.storage.soundness import StoreCheck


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


class ServiceCallsAgree(StoreCheck):
    name = "service calls"

    def problems(self, db: Db) -> Iterable[str]:
        return services.problems(db, Account.kind)


class GatewayCallsAgree(StoreCheck):
    name = "model and API calls"

    def problems(self, db: Db) -> Iterable[str]:
        return gateway.problems(db)
