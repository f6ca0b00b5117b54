"""Granting credit, and dealing with merchants."""

from posthouse.actors.idempotency import Idempotency
from posthouse.actors.identity import OPERATOR_SOCKET, AddressBook
from posthouse.actors.ledger import (
    CreditAccess,
    GetBalance,
    GrantCredit,
    HandOverMerchant,
    RecordSettlement,
    RevokeCredit,
    SetAllowance,
    SuspendMerchant,
    VerifyMerchant,
    merchant_views,
)
from posthouse.routes.http.attempts import LEDGER_KEY
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.principals import LOCAL_OPERATOR
from posthouse.wire.ledger.accounts import Balance, CreditsRequest
from posthouse.wire.ledger.merchants import (
    MerchantList,
    MerchantView,
    SettlementRequest,
    SuspensionRequest,
    TransferRequest,
)
from posthouse.wire.ledger.money import Split, parse_uc

routes = Routes(API, tag="operator.credits")


class Holder(Shape):
    handle: str = ""


@routes.get("/credits", allow=OPERATOR_SOCKET)
async def show_credits(query: Holder, book: AddressBook, system: ActorSystem) -> Balance:
    return await system.ask(book.find(query.handle).id, GetBalance())


class Adjustments:
    def __init__(self, book: AddressBook, idempotency: Idempotency, system: ActorSystem) -> None:
        self._book, self._idempotency, self._system = book, idempotency, system

    async def make(self, message_type: type[GrantCredit | RevokeCredit], body: CreditsRequest) -> Balance:
        if body.key is not None and not LEDGER_KEY.pattern.fullmatch(body.key):
            raise Invalid(f"a key has {LEDGER_KEY.looks_like}")
        account_id, amount_uc = self._book.find(body.handle).id, _positive(body.amount_uc)
        attempt = self._idempotency.attempt(LOCAL_OPERATOR, body.key, message_type.__name__, account_id, amount_uc)
        return await self._system.ask(account_id, message_type(attempt, amount_uc))


@routes.post("/credits/grant", allow=OPERATOR_SOCKET)
async def grant(body: CreditsRequest, adjustments: Adjustments) -> Balance:
    return await adjustments.make(GrantCredit, body)


@routes.post("/credits/revoke", allow=OPERATOR_SOCKET)
async def revoke(body: CreditsRequest, adjustments: Adjustments) -> Balance:
    return await adjustments.make(RevokeCredit, body)


@routes.post("/credits/allowance", allow=OPERATOR_SOCKET)
async def set_allowance(body: CreditsRequest, book: AddressBook, system: ActorSystem) -> Balance:
    return await system.ask(book.find(body.handle).id, SetAllowance(parse_uc(body.amount_uc, "amountUc")))


@routes.get("/merchants", allow=OPERATOR_SOCKET)
async def list_all_merchants(db: Reader) -> MerchantList:
    return MerchantList(await db.run(merchant_views, None))


@routes.post("/merchants/{merchant_id}/verify", allow=OPERATOR_SOCKET)
async def vouch(merchant_id: str, idempotency: Idempotency, system: ActorSystem) -> MerchantView:
    return await system.ask(merchant_id, VerifyMerchant(idempotency.attempt(LOCAL_OPERATOR, None), None))


@routes.post("/merchants/{merchant_id}/suspension", allow=OPERATOR_SOCKET)
async def suspend(merchant_id: str, body: SuspensionRequest, system: ActorSystem) -> MerchantView:
    return await system.ask(merchant_id, SuspendMerchant(body.suspended))


@routes.post("/merchants/{merchant_id}/owner", allow=OPERATOR_SOCKET)
async def transfer(merchant_id: str, body: TransferRequest, access: CreditAccess, system: ActorSystem) -> MerchantView:
    return await system.ask(merchant_id, HandOverMerchant(access.successor(LOCAL_OPERATOR, body.handle)))


@routes.post("/merchants/{merchant_id}/settlements", allow=OPERATOR_SOCKET)
async def settle(
    merchant_id: str, body: SettlementRequest, idempotency: Idempotency, system: ActorSystem
) -> MerchantView:
    amount = Split(**{body.credit: _positive(body.amount_uc)})
    attempt = idempotency.attempt(LOCAL_OPERATOR, f"settlement {merchant_id} {body.credit} {body.reference}", amount)
    return await system.ask(merchant_id, RecordSettlement(attempt, amount, body.reference))


def _positive(text: str) -> int:
    if not (amount_uc := parse_uc(text, "amountUc")):
        raise Invalid("the amount must be more than zero")
    return amount_uc
