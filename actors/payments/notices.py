"""Telling an owner what a top-up needs of them, or has cost them."""

from posthouse.actors.credits.account import Account
from posthouse.actors.notifications.notifier import Notifier
from posthouse.runtime.actor import Actor, Message, handler
from posthouse.runtime.change import Change
from posthouse.wire.notices import Notice
from posthouse.wire.settings import Site

CREDITS_PAGE = "/app/credits"


def page_of(site: Site, top_up_id: str) -> str:
    return f"{site.public_url}{CREDITS_PAGE}?topUp={top_up_id}"


def tell_owner(account: Account, top_up_id: str, title: str, text: str, change: Change) -> None:
    change.send(account.address.owner_id, TellPayer(top_up_id, title, text))


class Payer(Actor):
    """Keyed by person id."""

    kind = "payer"

    def __init__(self, key: str, notifier: Notifier, site: Site) -> None:
        super().__init__(key)
        self.notifier, self.site = notifier, site


class TellPayer(Message[None]):
    top_up_id: str
    title: str
    text: str


@handler
def tell_payer(payer: Payer, message: TellPayer, change: Change) -> None:
    notice = Notice(message.title, message.text, page_of(payer.site, message.top_up_id))
    payer.notifier.notify(change, payer.key, notice)
