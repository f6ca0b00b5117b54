"""When each key and token was last used."""

from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity import credentials

USES = "node"
USE_PRECISION_MS = 60_000


class CredentialUses(Actor):
    """Owns one column, so that noting a use does not queue behind the directory's one message a commit."""

    kind = "credential-uses"


class NoteUse(ActorMessage[None]):
    credential_id: str


@handler
def note_use(uses: CredentialUses, message: NoteUse, change: Change) -> None:
    change.write(credentials.note_use(message.credential_id, change.now_ms))
