"""What of a message or an artifact may go into the log and the search index."""

import re

from posthouse.wire.a2a.types import Part

SUMMARY_LENGTH = 280
# Of each message and artifact.
SEARCHED_LENGTH = 16_000

# Agents echo their own commands and environment. This finds the secrets that announce themselves: by a prefix (the
# node's own, Stripe, GitHub, Hugging Face, OpenAI, Anthropic, Slack, AWS), as a bearer token, or as a PEM key.
_SECRET = re.compile(
    r"\b(lg[a-z]|asm|a2aow|a2amcp|whsec|[sr]k_live|[sr]k_test|gh[pousr]|github_pat)_[\w-]{16,}"
    r"|\b([Bb]earer )[\w.~+/=-]{16,}"
    r"|\b(?:hf_[A-Za-z]{30,}|sk-[\w-]{32,}|xox[abprs]-[\w-]{16,}|A[KS]IA[A-Z0-9]{16}\b)"
    r"|(?<=PRIVATE KEY-----)[\s\\+/=A-Za-z0-9]{16,}"
)
# Most texts hold none of these, and looking for them is far cheaper than the pattern.
_SIGNS = re.compile(r"_|earer |sk-|xox|KIA|SIA|KEY-")
# Enough past a cut to recognise a secret that the cut would split.
_SECRET_MARGIN = 64


def redact(text: str) -> str:
    return _SECRET.sub(r"\1\2[hidden]", text) if _SIGNS.search(text) else text


def clip(text: str, length: int = SUMMARY_LENGTH) -> str:
    if len(text) <= length:
        return redact(text)
    return redact(text[: length + _SECRET_MARGIN])[: length - 1] + "…"


def summary_of(parts: list[Part]) -> tuple[str, bool]:
    """The text, or else what stands for the first part, and whether that leaves anything out."""
    text = parts[0].text
    if text is not None and len(parts) == 1:
        return clip(text), len(text) > SUMMARY_LENGTH
    texts = [part.text[: SUMMARY_LENGTH + _SECRET_MARGIN] for part in parts[:SUMMARY_LENGTH] if part.text]
    return clip(" ".join(texts) or _stand_in(parts[0])), True


def words_of(parts: list[Part], between_texts: str = "\n") -> str:
    """All that a search should find."""
    text = between_texts.join([part.text[: SEARCHED_LENGTH + _SECRET_MARGIN] for part in parts if part.text])
    others = [_stand_in(part) for part in parts if part.text is None]
    return clip("\n".join([text, *others]), SEARCHED_LENGTH)


def _stand_in(part: Part) -> str:
    """A URL may be signed, and data with metadata is for machines: a form, its answer or a credential challenge."""
    if part.data and not part.metadata:
        return bytes(memoryview(part.data)[: SEARCHED_LENGTH + _SECRET_MARGIN]).decode(errors="ignore")
    return part.filename
