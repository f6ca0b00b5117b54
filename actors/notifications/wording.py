"""What the channels share in showing a notice."""

from posthouse.wire.notifications.notices import Notice

MAX_TITLE_LENGTH = 200
MAX_TEXT_LENGTH = 2000


def clip(text: str, length: int) -> str:
    """At most `length` UTF-16 units, which is how Telegram and Slack count."""
    units = text[: length + 1].encode("utf-16-le", "replace")
    return text if len(units) <= 2 * length else units[: 2 * length - 2].decode("utf-16-le", "ignore") + "…"


def body_of(notice: Notice) -> str:
    """The notice's text, and the choices of its question."""
    choices = notice.question.choices if notice.question else []
    listed = [f"{choice.question} ({' / '.join(choice.options)})" for choice in choices]
    return clip("\n".join([notice.text.strip(), *listed]).strip(), MAX_TEXT_LENGTH)


def link_label(notice: Notice) -> str:
    return "Answer" if notice.question else "Open"


def one_line(text: str, length: int = MAX_TITLE_LENGTH) -> str:
    return clip(" ".join(text[: 4 * length].split()), length)


def mail_text(notice: Notice) -> str:
    """Quotes what an agent may have written, so that it cannot pass for the node's own words or link."""
    link = notice.private_link or notice.link
    paragraphs = [
        one_line(notice.title),
        "\n".join(f"> {line}" for line in body_of(notice).splitlines()),
        link and f"{link_label(notice)}: {link}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
