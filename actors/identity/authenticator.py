"""The one way to find out who is calling."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

import trio

from posthouse.actors.identity.sources import CredentialSource
from posthouse.actors.identity.uses import USE_PRECISION_MS, USES, NoteUse
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.storage import credentials, people
from posthouse.storage.addresses import ADDRESSES
from posthouse.storage.credentials import CREDENTIALS, Credential
from posthouse.storage.people import PEOPLE
from posthouse.storage.reader import Reader
from posthouse.wire.errors import Forbidden, Refusal, Unauthenticated
from posthouse.wire.identity import Principal, Via
from posthouse.wire.ids import fold, token_hash

MAX_REMEMBERED = 20_000


class Authenticator:
    def __init__(self, db: Reader, clock: Clock, system: ActorSystem, sources: list[CredentialSource]) -> None:
        self._db = db
        self._system = system
        self._clock = clock
        self._sources = sources
        self._reviews = 0
        self._known: dict[tuple[bytes, str], tuple[Principal, float]] = {}
        self._current: set[Principal] = set()
        self._watched: defaultdict[Principal, set[trio.CancelScope]] = defaultdict(set)

    async def identify(self, token: str, workspace_slug: str = "") -> Principal:
        """Raises `Unauthenticated` for a token that is unknown, expired or revoked."""
        key = (token_hash(token), fold(workspace_slug))
        caller, expires_ms = self._known.get(key) or (None, 0)
        if caller is not None and expires_ms > self._clock.now_ms():
            return caller
        if len(self._known) >= MAX_REMEMBERED:
            self.review()
        reviews = self._reviews
        source = next((source for source in self._sources if source.recognises(token)), None)
        caller, expires_ms = await source.identify(token, key[1]) if source else self._look_up(*key)
        if reviews == self._reviews:  # Otherwise the answer may be older than a revocation.
            self._known[key] = caller, expires_ms
            self._current.add(caller)
        return caller

    @contextmanager
    def while_valid(self, caller: Principal) -> Iterator[trio.CancelScope]:
        """Cancels its block as soon as the caller's credential is revoked or its rights change."""
        with trio.CancelScope() as scope:
            self._watched[caller].add(scope)
            try:
                if not self.is_current(caller):
                    scope.cancel()
                yield scope
            finally:
                self._watched[caller].discard(scope)
                if not self._watched[caller]:
                    del self._watched[caller]

    def review(self) -> None:
        """Makes a change to people or credentials take effect at once."""
        self._reviews += 1
        self._known.clear()
        self._current.clear()
        for caller, scopes in self._watched.items():
            if not self.is_current(caller):
                for scope in scopes:
                    scope.cancel()

    def _look_up(self, hashed: bytes, workspace_slug: str) -> tuple[Principal, float]:
        credential = credentials.by_hash(self._db, hashed)
        if credential is None:
            raise Unauthenticated("this credential is unknown or has been revoked")
        if credential.expires_ms is not None and credential.expires_ms <= self._clock.now_ms():
            raise Unauthenticated("this credential has expired")
        workspace_id = None
        if workspace_slug:
            workspace = people.workspace_by_slug(self._db, workspace_slug)
            workspace_id = workspace.id if workspace else ""
        caller = self._principal(credential, workspace_id)
        return caller, min(credential.expires_ms or inf, self._note_use(credential))

    def _note_use(self, credential: Credential) -> float:
        """Returns when the next use is worth noting. Until then the caller is remembered, and costs nothing."""
        if credential.via is Via.SESSION:
            return inf
        now_ms = self._clock.now_ms()
        if credential.used_ms is not None and now_ms < credential.used_ms + USE_PRECISION_MS:
            return credential.used_ms + USE_PRECISION_MS
        self._system.tell(USES, NoteUse(credential.id))
        return now_ms + USE_PRECISION_MS

    def is_current(self, caller: Principal) -> bool:
        if caller.credential_id is None or caller in self._current:
            return True
        for source in self._sources:
            if source.identified(caller):
                return source.is_current(caller)
        credential = CREDENTIALS.get(self._db, caller.credential_id)
        try:
            return credential is not None and self._principal(credential, caller.workspace_id) == caller
        except Refusal:
            return False

    def _principal(self, credential: Credential, named_workspace_id: str | None) -> Principal:
        address = ADDRESSES.get(self._db, credential.address_id)
        if address is None or address.deleted_ms is not None:
            raise Unauthenticated("this credential's address has been deleted")
        if address.suspended_ms is not None:
            raise Unauthenticated(f"the node's operator has suspended @{address.handle}")
        if credential.via is Via.ADDRESS_TOKEN:
            return Principal(credential.via, credential.id, address.id, address.handle, address.workspace_id)

        person = PEOPLE.get(self._db, address.owner_id)
        assert person is not None
        membership = people.membership(self._db, person.id, credential.workspace_id or named_workspace_id)
        if membership is None and credential.workspace_id is not None:
            raise Unauthenticated("this key's person has left its workspace")
        if named_workspace_id is not None and (membership is None or membership.workspace_id != named_workspace_id):
            raise Forbidden("this credential has no place in the workspace that Lagrange-Workspace names")
        role = membership.role if membership else None
        if role is not None and credential.role is not None and credential.role.rank < role.rank:
            role = credential.role
        return Principal(
            credential.via,
            credential.id,
            address.id,
            address.handle,
            membership.workspace_id if membership else None,
            person.id,
            role,
            person.operator,
        )
