"""Telling open pages that an account has changed. It writes nothing, and costs nothing while nobody watches."""

from collections.abc import Collection

from posthouse.actors.activity.log import ActivityLog
from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger import Account, LedgerObserver
from posthouse.runtime.change import Change
from posthouse.storage.identity import addresses


class BalanceAnnouncer(LedgerObserver):
    def __init__(self, log: ActivityLog, book: AddressBook) -> None:
        self._log, self._book = log, book

    def account_changed(self, account: Account, merchant_ids: Collection[str], change: Change) -> None:
        if not self._log.listeners:
            return
        sellers = [addresses.of_person(account.db, account.catalog.merchant(each).owner_id) for each in merchant_ids]
        for address in (account.address, *sellers):
            change.after(self._log.announce_balances, self._book.workspaces_of(address))
