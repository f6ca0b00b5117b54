"""Pairing: an outside agent asks, the address's owner approves, and the agent collects a peer token."""

import itertools
from typing import Annotated

from posthouse.actors.identity.access.oauth import takes_peers
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.approvals import Approval, ApprovalOutcome, Decided, request_approval, withdraw_approval
from posthouse.actors.identity.observers import DirectoryObserver
from posthouse.actors.identity.orphans import EndOrphanedTasks
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.rates import RateLimiter
from posthouse.storage.identity import pairing
from posthouse.storage.identity.addresses import Address
from posthouse.storage.identity.pairing import PAIRINGS, PEERS, Pairing, Peer
from posthouse.storage.reader import Reader
from posthouse.wire.errors import NotFound, RateLimited
from posthouse.wire.identity.oauth import OAuthError, Tokens, claimed_name
from posthouse.wire.identity.pairing import (
    DEVICE_PAGE_PATH,
    PEER_TOKEN_PREFIX,
    POLL_INTERVAL_S,
    DeviceAuthorization,
    DeviceRequest,
    PairingState,
    new_user_code,
)
from posthouse.wire.ids import fold, handle_stem, new_id, new_token, token_hash
from posthouse.wire.settings import Settings, Site, about

CODE_LIFETIME_S = 3600
PEER_HANDLE_PREFIX = "peer:"
# A client that polls late is told that its code expired, and not that it never existed.
_REMEMBERED_MS = 24 * 3600 * 1000
# A client that keeps to the interval can still arrive a little early.
_POLL_SLACK_MS = 1000
_STATE_AFTER = {
    ApprovalOutcome.APPROVED: PairingState.APPROVED,
    ApprovalOutcome.REJECTED: PairingState.DENIED,
    ApprovalOutcome.WITHDRAWN: PairingState.DENIED,
    ApprovalOutcome.EXPIRED: PairingState.EXPIRED,
}


class PairingLimits(Settings, frozen=True):
    max_pending_pairings: Annotated[int, about("Undecided pairing requests to one address.", ge=1)] = 10
    pairing_rate: Annotated[int, about("Pairing requests an hour to one address; 0 allows none.", ge=0)] = 30
    pairing_client_rate: Annotated[int, about("Pairing requests in ten minutes from one client address.", ge=1)] = 5
    code_lookup_rate: Annotated[int, about("Codes that one person may try at /device in ten minutes.", ge=1)] = 30


class PairingRates:
    def __init__(self, limits: PairingLimits) -> None:
        self.limits, self._ten_minutes, self._hour = limits, RateLimiter(600), RateLimiter(3600)

    def spend_request(self, origin: str, address_id: str) -> None:
        if wait_s := self._ten_minutes.take(origin, rate := self.limits.pairing_client_rate):
            raise RateLimited(f"the limit is {rate} pairing requests in ten minutes (--pairing-client-rate)", wait_s)
        if wait_s := self._hour.take(address_id, rate := self.limits.pairing_rate):
            raise RateLimited(f"this address takes {rate} pairing requests an hour (--pairing-rate)", wait_s)

    def spend_lookup(self, person_id: str) -> None:
        if wait_s := self._ten_minutes.take(person_id, rate := self.limits.code_lookup_rate):
            raise RateLimited(f"the limit is {rate} codes in ten minutes (--code-lookup-rate)", wait_s)


class Pairings(Actor):
    """Owns one address's requests and peers. Its key is the address's id."""

    kind = "pairings"
    batch_limit = 1
    transient = ("polls",)

    def __init__(self, key: str, db: Reader, book: AddressBook, site: Site, rates: PairingRates) -> None:
        super().__init__(key)
        self.db, self.book, self.site, self.rates = db, book, site, rates
        # For each request, when it was last polled and the interval that its client must keep.
        self.polls: dict[str, tuple[int, int]] = {}

    def peer_holding(self, hashed: bytes) -> Peer | None:
        peer = pairing.peer_by_hash(self.db, hashed)
        return peer if peer is not None and peer.address_id == self.key else None


class AskToPair(ActorMessage[DeviceAuthorization]):
    request: DeviceRequest
    origin: str


class PairingDecided(Decided):
    pairing_id: str


class ForgetPairing(ActorMessage[None]):
    pairing_id: str


@handler
def ask_to_pair(pairings: Pairings, message: AskToPair, change: Change) -> DeviceAuthorization:
    db, address, request = pairings.db, pairings.book.get(pairings.key), message.request
    if not takes_peers(address):
        raise OAuthError("access_denied", f"@{address.handle} does not pair with outside agents")
    name = claimed_name(request.client_name or request.client_id)[:100]
    if not name:
        raise OAuthError("invalid_request", "say who is asking, in `client_name` or `client_id`")
    waiting, limit = pairing.pending(db, address.id), pairings.rates.limits.max_pending_pairings
    if len(waiting) >= limit:
        wait_s = max(1, (waiting[0].expires_ms - change.now_ms) / 1000)
        raise RateLimited(f"{limit} pairing requests already await a decision (--max-pending-pairings)", wait_s)
    pairings.rates.spend_request(message.origin, address.id)
    replaced = pairings.peer_holding(token_hash(request.replaces_token)) if request.replaces_token else None
    if request.replaces_token and replaced is None:
        raise OAuthError("invalid_grant", f"`replaces_token` is not a live peer token of @{address.handle}")

    device_code = new_token("")
    row = Pairing(
        id=new_id("par"),
        address_id=address.id,
        code_hash=token_hash(device_code),
        user_code=next(code for code in iter(new_user_code, "") if pairing.by_user_code(db, code) is None),
        approval_id="",
        state=PairingState.PENDING,
        expires_ms=change.now_ms + CODE_LIFETIME_S * 1000,
        client_id=request.client_id,
        name=name,
        card_url=claimed_name(request.agent_card_url),
        origin=message.origin,
        replaces=replaced.token_hash if replaced else None,
    )
    approval = Approval(address.owner_id, _question(row, address, replaced), address.workspace_id, row.expires_ms)
    row.approval_id = request_approval(change, approval, address.id, PairingDecided(row.id))
    change.write(PAIRINGS.insert(row))
    change.set_timer(row.id, row.expires_ms + _REMEMBERED_MS, ForgetPairing(row.id))
    page = pairings.site.public_url + DEVICE_PAGE_PATH
    return DeviceAuthorization(device_code, row.user_code, page, f"{page}?user_code={row.user_code}", CODE_LIFETIME_S)


def _question(row: Pairing, address: Address, replaced: Peer | None) -> str:
    lines = [
        f"Let an outside agent send tasks to @{address.handle}?",
        f"Approve only if whoever runs it gave you the code {row.user_code}.",
        f'It calls itself "{row.name}", which nobody has checked, and asked from {row.origin}.',
        f'It says that its card is at "{row.card_url}".' if row.card_url else "",
        f"It holds the token of your peer {replaced.label}, which the new one replaces." if replaced else "",
    ]
    return "\n".join(filter(None, lines))


@handler
def pairing_decided(pairings: Pairings, message: PairingDecided, change: Change) -> None:
    if row := PAIRINGS.get(pairings.db, message.pairing_id):
        row.state = _STATE_AFTER[message.verdict.outcome]
        change.write(PAIRINGS.update(row, "state"))
        pairings.polls.pop(row.id, None)


@handler
def forget_pairing(pairings: Pairings, message: ForgetPairing, change: Change) -> None:
    change.write(PAIRINGS.delete(message.pairing_id))


class CollectPeerToken(ActorMessage[Tokens]):
    code_hash: bytes
    client_id: str


@handler
def collect_peer_token(pairings: Pairings, message: CollectPeerToken, change: Change) -> Tokens:
    row = pairing.by_code_hash(pairings.db, message.code_hash)
    if row is None or row.address_id != pairings.key or row.client_id not in ("", message.client_id):
        raise OAuthError("invalid_grant", "this device code has been used, or was not issued to this client here")
    if row.state is PairingState.DENIED or not takes_peers(pairings.book.get(pairings.key)):
        raise OAuthError("access_denied", "the request to pair was declined")
    if row.state is PairingState.EXPIRED or row.expires_ms <= change.now_ms:
        raise OAuthError("expired_token", "the request to pair has expired; ask again")
    if row.state is PairingState.PENDING:
        raise _keep_waiting(pairings, row, change.now_ms)

    token = new_token(PEER_TOKEN_PREFIX)
    if row.replaces is None:
        label = _unused_label(pairings, row.name)
        peer = Peer(new_id("per"), row.address_id, label, token_hash(token), row.name, row.card_url, change.now_ms)
        change.write(PEERS.insert(peer))
    elif replaced := pairings.peer_holding(row.replaces):
        label, replaced.token_hash = replaced.label, token_hash(token)
        change.write(PEERS.update(replaced, "token_hash"))
    else:
        raise OAuthError("access_denied", "the token that this was to replace has since been revoked")
    change.write(PAIRINGS.delete(row.id))
    change.cancel_timer(row.id)
    return Tokens(token, "Bearer", label=label)


def _keep_waiting(pairings: Pairings, row: Pairing, now_ms: int) -> OAuthError:
    polled_ms, interval_s = pairings.polls.get(row.id, (0, POLL_INTERVAL_S))
    if now_ms + _POLL_SLACK_MS < polled_ms + interval_s * 1000:
        pairings.polls[row.id] = now_ms, interval_s + POLL_INTERVAL_S
        return OAuthError("slow_down", f"poll every {interval_s + POLL_INTERVAL_S} seconds")
    pairings.polls[row.id] = now_ms, interval_s
    return OAuthError("authorization_pending", "the address's owner has not decided yet")


def _unused_label(pairings: Pairings, name: str) -> str:
    db, stem = pairings.db, handle_stem(name) or "peer"
    numbers = itertools.count(pairing.count_labels(db, pairings.key, stem) + 1)
    labels = itertools.chain([stem], (f"{stem}-{number}" for number in numbers))
    return next(label for label in labels if pairing.peer_by_label(db, pairings.key, label) is None)


class RevokePeer(ActorMessage[None]):
    label: str


@handler
def revoke_peer(pairings: Pairings, message: RevokePeer, change: Change) -> None:
    peer = pairing.peer_by_label(pairings.db, pairings.key, fold(message.label).removeprefix(PEER_HANDLE_PREFIX))
    if peer is None or peer.token_hash is None:
        raise NotFound("this address has no such peer")
    peer.token_hash = None
    change.write(PEERS.update(peer, "token_hash"))
    # Nobody could read their results, and push notifications would go on reaching the peer.
    change.send(peer.id, EndOrphanedTasks(PEER_HANDLE_PREFIX + peer.label))


class NotePeerUse(ActorMessage[None]):
    peer_id: str


@handler
def note_peer_use(pairings: Pairings, message: NotePeerUse, change: Change) -> None:
    change.write(pairing.note_use(message.peer_id, change.now_ms))


class WithdrawPairings(ActorMessage[None]):
    pass


@handler
def withdraw_pairings(pairings: Pairings, message: WithdrawPairings, change: Change) -> None:
    for row in pairing.pending(pairings.db, pairings.key):
        withdraw_approval(change, row.approval_id)


class StalePairings(DirectoryObserver):
    """Takes back the questions that their person no longer has a say in."""

    def address_deleted(self, address: Address, change: Change) -> None:
        change.send(address.id, WithdrawPairings())

    def owner_changed(self, address: Address, change: Change) -> None:
        change.send(address.id, WithdrawPairings())
