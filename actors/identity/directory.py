"""The actor that owns people, workspaces, addresses and credentials. Its handlers are here and in accounts/."""

from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.authenticator import Authenticator
from posthouse.actors.identity.mail import AccountMail
from posthouse.actors.identity.observers import DirectoryObserver
from posthouse.actors.identity.settings import Accounts
from posthouse.runtime.actor import Actor
from posthouse.runtime.change import Change
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault

# There is one, because handles and emails are unique across the node.
DIRECTORY = "node"


class Directory(Actor):
    kind = "directory"
    batch_limit = 1

    def __init__(
        self,
        key: str,
        db: Reader,
        vault: Vault,
        book: AddressBook,
        authenticator: Authenticator,
        settings: Accounts,
        mail: AccountMail,
        observers: list[DirectoryObserver],
    ) -> None:
        super().__init__(key)
        self.db, self.vault, self.book, self.settings, self.observers = db, vault, book, settings, observers
        self.mail, self._authenticator = mail, authenticator

    def end_batch(self, change: Change) -> None:
        if change.records:
            # First, so that no other effect of this change can meet the old answers.
            change.effects.insert(0, (self._refresh_readers, ()))

    def close(self) -> None:
        self._refresh_readers()  # A commit that reported failure may still have reached the disk.

    def _refresh_readers(self) -> None:
        self.book.forget()
        self._authenticator.review()
