"""Tells an owner what a top-up needs of them or has cost them, and notes its steps in the activity log."""

from posthouse.actors.activity import ActivityLog
from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger import RecordTopUpStep, TellPayer, page_of
from posthouse.actors.notifications.notifier import Notifier
from posthouse.runtime.actor import Actor, handler
from posthouse.runtime.change import Change
from posthouse.wire.notifications.notices import Notice
from posthouse.wire.settings import Site

ACTIVITY_KIND = "top-up"


class Payer(Actor):
    """Keyed by person id."""

    kind = "payer"

    def __init__(self, key: str, notifier: Notifier, site: Site, book: AddressBook, log: ActivityLog) -> None:
        super().__init__(key)
        self.notifier, self.site, self.book, self.log = notifier, site, book, log


@handler
def tell_payer(payer: Payer, message: TellPayer, change: Change) -> None:
    notice = Notice(message.title, message.text, page_of(payer.site, message.top_up_id))
    payer.notifier.notify(change, payer.key, notice)


@handler
def record_top_up_step(payer: Payer, message: RecordTopUpStep, change: Change) -> None:
    address = payer.book.get(message.account_id)
    summary = f"Top-up for @{address.handle}: {message.step}"
    payer.log.record(change, payer.book.workspaces_of(address), ACTIVITY_KIND, summary, recipient=address.handle)
