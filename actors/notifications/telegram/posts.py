"""Notices and questions as Telegram messages. The parts' limits add up to less than a message's 4,096 characters."""

from html import escape

import msgspec

from posthouse.actors.notifications.wording import body_of, link_label, one_line
from posthouse.providers.telegram import Button, Post
from posthouse.storage.notifications.notifications import CardRow
from posthouse.storage.vault import Vault
from posthouse.wire.codec import decode
from posthouse.wire.notifications.notices import Notice, NoticeReply

APPROVE, CONFIRM, BACK, REJECT, SEND = "approve", "confirm", "back", "reject", "send"
# A keyboard holds 100 buttons.
MAX_OPTIONS = 24
MAX_CHOICES = 4
MAX_LABEL_LENGTH = 60


def notice_html(notice: Notice, footer: str = "", with_link: bool = True) -> str:
    """Quotes what an agent may have written, so that it cannot pass for the node's own words."""
    body, link = body_of(notice), notice.private_link or notice.link
    lines = [
        f"<b>{escape(one_line(notice.title))}</b>",
        f"<blockquote>{escape(body)}</blockquote>" if body else "",
        f"<i>{escape(footer)}</i>" if footer else "",
        f"{link_label(notice)}: {escape(link)}" if link and with_link else "",
    ]
    return "\n".join(filter(None, lines))


class CardProgress(msgspec.Struct):
    confirming: bool = False
    # The options that are ticked, as their actions.
    picked: set[str] = set()
    # How often each action was taken. It is part of the button's token, which therefore counts once.
    presses: dict[str, int] = {}


class QuestionCard:
    """A question, and how far its buttons have been pressed. A button is named by its action."""

    def __init__(self, row: CardRow, vault: Vault) -> None:
        self.row, self._vault = row, vault
        self._notice = decode(vault.unseal(row.sealed_notice, row.person_id), Notice)
        assert self._notice.question is not None
        self._question = self._notice.question
        self._progress = decode(row.progress, CardProgress)
        # For each choice, the labels of its options by action.
        self._options = [
            {f"{number}.{place}": label for place, label in enumerate(choice.options[:MAX_OPTIONS])}
            for number, choice in enumerate(self._question.choices[:MAX_CHOICES])
        ]

    @staticmethod
    def id_in(token: str) -> str:
        return token.partition(":")[0]

    @property
    def takes_text(self) -> bool:
        return self._question.takes_text and not self._question.approval

    def post(self) -> Post:
        if self.row.outcome is not None:
            return Post(notice_html(self._notice, self.row.outcome, with_link=False))
        hint = "Reply to this message to answer in your own words." if self.takes_text else ""
        buttons = [[Button(label, self._token(action)) for action, label in row.items()] for row in self._keyboard()]
        return Post(notice_html(self._notice, "Do you really approve?" if self._progress.confirming else hint), buttons)

    def action_of(self, token: str) -> str | None:
        return next((action for row in self._keyboard() for action in row if self._token(action) == token), None)

    def reply_for(self, action: str) -> NoticeReply | None:
        """The answer that `action` gives, if it gives one."""
        if action in (CONFIRM, REJECT):
            return NoticeReply(decision="approve" if action == CONFIRM else "reject")
        picks = [
            [label for name, label in options.items() if name in self._progress.picked] for options in self._options
        ]
        return NoticeReply(choices=picks) if action == SEND and all(picks) else None

    def press(self, action: str) -> None:
        """Takes an action that gives no answer."""
        progress = self._progress
        progress.presses[action] = progress.presses.get(action, 0) + 1
        progress.confirming = action == APPROVE
        if action == BACK:
            progress.presses[CONFIRM] = progress.presses[BACK]
        for choice, options in zip(self._question.choices, self._options, strict=False):
            if action in options:
                progress.picked -= set() if choice.multi_select else options.keys() - {action}
                progress.picked ^= {action}
        self.row.progress = msgspec.json.encode(progress)

    def _keyboard(self) -> list[dict[str, str]]:
        if self._progress.confirming:
            # Back is where Approve was, so a double tap cannot approve.
            return [{BACK: "Back", CONFIRM: "Yes, approve"}]
        if self._question.approval:
            return [{APPROVE: "Approve", REJECT: "Reject"}]
        rows = [
            {action: self._label(number, action, label)}
            for number, options in enumerate(self._options, 1)
            for action, label in options.items()
        ]
        return [*rows, {SEND: "Send answers"}] if rows else []

    def _label(self, number: int, action: str, label: str) -> str:
        tick = "✓ " if action in self._progress.picked else ""
        which = f"{number}. " if len(self._options) > 1 else ""
        return tick + which + (one_line(label, MAX_LABEL_LENGTH) or "…")

    def _token(self, action: str) -> str:
        named = f"{self.row.id} {action} {self._progress.presses.get(action, 0)}"
        return f"{self.row.id}:{self._vault.mac('telegram button', named.encode()).hex()}"
