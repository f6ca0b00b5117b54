"""Who may see a top-up, and buy credit for an account."""

from posthouse.actors.identity import IN_PERSON, AddressBook
from posthouse.actors.ledger.access.accounts import SPENDER, CreditAccess
from posthouse.storage.ledger import ledger, payments
from posthouse.storage.ledger.payments import TOP_UPS, TopUp
from posthouse.storage.reader import Reader
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Principal

MAX_LISTED = 200


class PaymentAccess:
    def __init__(self, db: Reader, book: AddressBook, credit: CreditAccess) -> None:
        self._db, self._book, self._credit = db, book, credit

    def owner_of(self, caller: Principal) -> str:
        return self._credit.own_account(caller).owner_id

    def fundable(self, caller: Principal, address_id: str | None) -> str:
        """An owner can always pay a debt, even of an address that is deleted or in a workspace that they have left."""
        if address_id is None:
            return self._credit.own_account(caller).id
        if ledger.totals(self._db, address_id).debt_uc and self._book.get(address_id).owner_id == caller.person_id:
            return address_id
        return self._credit.owned_account(caller, address_id).id

    def top_up(self, caller: Principal, top_up_id: str) -> TopUp:
        top_up = TOP_UPS.get(self._db, top_up_id)
        if top_up is None or not self._sees(caller, top_up):
            raise NotFound("no such top-up")
        return top_up

    async def open_top_ups(self, caller: Principal) -> list[TopUp]:
        if caller.person_id is None:
            return payments.open_of_account(self._db, self._credit.own_account(caller).id)
        found = await self._db.run(payments.open_of_owner, caller.person_id, MAX_LISTED)
        return [top_up for top_up in found if self._sees(caller, top_up)]

    def sees_result(self, caller: Principal, top_up: TopUp) -> bool:
        """What a retained operation bought is for whoever could have bought it."""
        return caller.address_id == top_up.account_id and SPENDER.admits(caller)

    def _sees(self, caller: Principal, top_up: TopUp) -> bool:
        address = self._book.get(top_up.account_id)
        if address.owner_id != caller.person_id:
            return address.id == caller.address_id
        return IN_PERSON.admits(caller) or address.workspace_id in self._credit.owned_in(caller)
