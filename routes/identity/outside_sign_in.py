"""A browser's visit to an outside provider and back: GitHub, Google or AgentID."""

import hmac
from typing import ClassVar, TypeVar

import msgspec
from quart import Request, Response

from posthouse.actors.identity import Ticket, Tickets
from posthouse.providers.code_flow import CodeFlow, FlowSecrets
from posthouse.routes.http.callers import Callers
from posthouse.wire.errors import Forbidden, Gone, Refusal
from posthouse.wire.ids import token_hash

_COOKIE = "sign_in"
_LIFETIME_S = 10 * 60


class PendingSignIn(Ticket):
    """Travels sealed as the visit's `state`, so that starting one costs no write. Subclasses add what it is for."""

    purpose, lifetime_s = "sign-in", _LIFETIME_S
    # What a callback gets whose state has expired or was never issued.
    stale: ClassVar[type[Refusal]] = Forbidden

    provider: str
    secrets: FlowSecrets


SomeSignIn = TypeVar("SomeSignIn", bound=PendingSignIn)


class CallbackQuery(msgspec.Struct):
    state: str = ""
    code: str = ""
    error: str = ""
    iss: str = ""


class OutsideSignIns:
    def __init__(self, tickets: Tickets, callers: Callers) -> None:
        self._tickets, self._callers = tickets, callers

    async def url(self, flow: CodeFlow, pending: PendingSignIn) -> str:
        """Where to send the browser."""
        return await flow.authorization_url(self._tickets.seal(pending), pending.secrets)

    def bind_browser(self, response: Response, pending: PendingSignIn | None) -> None:
        """Marks the browser that gets this response as the one that started the sign-in. None removes the mark."""
        mark, lifetime_s = (_mark_of(pending), _LIFETIME_S) if pending else ("", 0)
        self._callers.set_cookie(response, _COOKIE, mark, lifetime_s)

    def resume(self, query: CallbackQuery, pending_type: type[SomeSignIn], provider: str) -> SomeSignIn:
        try:
            pending = self._tickets.open(query.state, pending_type)
        except (Gone, msgspec.ValidationError):
            pending = None
        if pending is None or pending.provider != provider:
            raise pending_type.stale("this sign-in was not started here in the last 10 minutes; start again")
        return pending

    def check_browser(self, request: Request, pending: PendingSignIn) -> None:
        if not hmac.compare_digest(self._callers.cookie(request, _COOKIE).encode(), _mark_of(pending).encode()):
            raise Forbidden("this sign-in was started in another browser; start again")


def _mark_of(pending: PendingSignIn) -> str:
    # The provider and the address bar see only another digest of the verifier, from which this one cannot be made.
    return token_hash(f"browser {pending.secrets.verifier}").hex()
