"""Peer tokens as credentials, and how a card tells strangers to get one."""

from msgspec import Raw

from posthouse.actors.identity.access.oauth import is_live
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.cards.additions import CardAddition
from posthouse.actors.identity.oauth.pairing import PEER_HANDLE_PREFIX, NotePeerUse
from posthouse.actors.identity.sources import CredentialSource
from posthouse.actors.identity.uses import USE_PRECISION_MS
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import pairing
from posthouse.storage.identity.addresses import Address
from posthouse.storage.identity.pairing import PEERS, Peer
from posthouse.storage.reader import Reader
from posthouse.wire.a2a.cards import Card
from posthouse.wire.codec import encode
from posthouse.wire.errors import Unauthenticated
from posthouse.wire.identity.oauth import SERVER_METADATA_PATH, TOKEN_PATH
from posthouse.wire.identity.pairing import DEVICE_AUTHORIZATION_PATH, PEER_TOKEN_PREFIX
from posthouse.wire.identity.principals import Access, Audience, Principal, Via
from posthouse.wire.ids import token_hash
from posthouse.wire.settings import Site

_SCHEME = "pairing"


class PeerTokens(CredentialSource):
    via = Via.PEER

    def __init__(self, db: Reader, book: AddressBook, clock: Clock, system: ActorSystem) -> None:
        self._db, self._book, self._clock, self._system = db, book, clock, system

    def recognises(self, token: str) -> bool:
        return token.startswith(PEER_TOKEN_PREFIX)

    async def identify(self, token: str, workspace_slug: str) -> tuple[Principal, float]:
        peer, now_ms = pairing.peer_by_hash(self._db, token_hash(token)), self._clock.now_ms()
        if peer is None or (caller := self._principal(peer)) is None:
            raise Unauthenticated("this peer token is unknown or has been revoked")
        if now_ms >= (peer.used_ms or 0) + USE_PRECISION_MS:
            self._system.tell(peer.address_id, NotePeerUse(peer.id))
        return caller, now_ms + USE_PRECISION_MS

    def is_current(self, caller: Principal) -> bool:
        peer = PEERS.get(self._db, caller.address_id or "")
        return peer is not None and self._principal(peer) == caller

    def _principal(self, peer: Peer) -> Principal | None:
        if peer.token_hash is None or not is_live(self._book.get(peer.address_id)):
            return None
        # A peer outlives a token that is replaced, so the token has an id of its own.
        credential_id, handle = peer.token_hash[:12].hex(), PEER_HANDLE_PREFIX + peer.label
        return Principal(Via.PEER, credential_id, peer.id, handle, audience=Audience.PEER, peer_of=peer.address_id)


class PairingScheme(CardAddition):
    def __init__(self, site: Site) -> None:
        self._site = site

    def add_to(self, card: Card, address: Address) -> None:
        if address.access is not Access.CONNECTIONS:
            return
        url = self._site.address_url(address.handle)
        flow = {"deviceAuthorizationUrl": url + DEVICE_AUTHORIZATION_PATH, "tokenUrl": url + TOKEN_PATH, "scopes": {}}
        scheme = {
            "description": "Ask the address's owner for a peer token. It needs no account.",
            "flows": {"deviceCode": flow},
            "oauth2MetadataUrl": url + SERVER_METADATA_PATH,
        }
        card.security_schemes[_SCHEME] = Raw(encode({"oauth2SecurityScheme": scheme}))
        card.security_requirements.append({"schemes": Raw(encode({_SCHEME: {"list": []}}))})
