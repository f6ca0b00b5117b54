"""When each key and token was last used."""

from posthouse.runtime.actor import Actor, Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import credentials

USES = "node"
USE_PRECISION_MS = 60_000


class CredentialUses(Actor):
    """Owns one column. A write by the directory would make every reader forget what it remembers."""

    kind = "credential-uses"


class NoteUse(Message[None]):
    credential_id: str


@handler
def note_use(uses: CredentialUses, message: NoteUse, change: Change) -> None:
    change.write(credentials.note_use(message.credential_id, change.now_ms))
