"""Telling an owner what a top-up needs of them, or has cost them, and noting its steps in the activity log."""

from posthouse.actors.credits.account import Account
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.notifications.notifier import Notifier
from posthouse.actors.watching.log import ActivityLog
from posthouse.runtime.actor import Actor, Message, handler
from posthouse.runtime.change import Change
from posthouse.wire.notices import Notice
from posthouse.wire.settings import Site

CREDITS_PAGE = "/app/credits"
ACTIVITY_KIND = "top-up"


def page_of(site: Site, top_up_id: str) -> str:
    return f"{site.public_url}{CREDITS_PAGE}?topUp={top_up_id}"


def tell_owner(account: Account, top_up_id: str, title: str, text: str, change: Change) -> None:
    change.send(account.address.owner_id, TellPayer(top_up_id, title, text))


def record_step(account: Account, step: str, change: Change) -> None:
    """The whole workspace reads the log, so `step` holds no amount."""
    change.send(account.address.owner_id, RecordTopUpStep(account.key, step))


class Payer(Actor):
    """Keyed by person id."""

    kind = "payer"

    def __init__(self, key: str, notifier: Notifier, site: Site, book: AddressBook, log: ActivityLog) -> None:
        super().__init__(key)
        self.notifier, self.site, self.book, self.log = notifier, site, book, log


class TellPayer(Message[None]):
    top_up_id: str
    title: str
    text: str


@handler
def tell_payer(payer: Payer, message: TellPayer, change: Change) -> None:
    notice = Notice(message.title, message.text, page_of(payer.site, message.top_up_id))
    payer.notifier.notify(change, payer.key, notice)


class RecordTopUpStep(Message[None]):
    account_id: str
    step: str


@handler
def record_top_up_step(payer: Payer, message: RecordTopUpStep, change: Change) -> None:
    address = payer.book.get(message.account_id)
    summary = f"Top-up for @{address.handle}: {message.step}"
    payer.log.record(change, payer.book.workspaces_of(address), ACTIVITY_KIND, summary, recipient=address.handle)
