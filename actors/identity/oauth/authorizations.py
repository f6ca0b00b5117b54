"""A client's request for access, from its arrival to the redirect that answers it."""

import re
from urllib.parse import urlencode

from posthouse.actors.identity.access.oauth import lendable_agents
from posthouse.actors.identity.oauth.clients import Client
from posthouse.actors.identity.oauth.grants import CODE_LIFETIME_S, OpenGrant
from posthouse.actors.identity.oauth.tokens import TokenMint
from posthouse.actors.identity.tickets import Ticket
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity.addresses import Address
from posthouse.storage.identity.oauth import GrantRow
from posthouse.storage.reader import Reader
from posthouse.wire.errors import Forbidden, NotFound
from posthouse.wire.identity.oauth import OPENID, AuthorizationQuery, OAuthError, Scope
from posthouse.wire.identity.principals import Audience, Principal
from posthouse.wire.ids import fold_handle, new_id

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class Authorization(Ticket):
    purpose, lifetime_s = "authorization request", 30 * 60

    client_id: str
    client_name: str
    redirect_uri: str
    state: str
    challenge: str
    # What the client may come to act as.
    scopes: list[Scope]
    audience: Audience
    # None unless it wants an ID token.
    nonce: str | None

    def check_allows(self, scope: Scope) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"the client did not ask for the scope {scope}")


class Authorizations:
    def __init__(self, mint: TokenMint, db: Reader, clock: Clock, system: ActorSystem) -> None:
        self._mint, self._db, self._clock, self._system = mint, db, clock, system

    def check(self, query: AuthorizationQuery, client: Client, redirect_uri: str) -> Authorization:
        if query.response_type != "code":
            raise OAuthError("unsupported_response_type", "`response_type` must be code")
        if query.code_challenge_method != "S256" or not _CHALLENGE.fullmatch(query.code_challenge):
            raise OAuthError("invalid_request", "PKCE is required: a `code_challenge` with the method S256")
        asked = query.scope.split()
        if any(name.startswith("agentsub:") and name not in list(Scope) for name in asked):
            raise OAuthError("invalid_scope", f"the scopes are {Scope.OWNER}, {Scope.AGENT} and {OPENID}")
        # A client that names no resource gets the one that can approve nothing.
        audience = self._mint.audience_of(query.resource) or Audience.MCP
        if "none" in query.prompt.split():
            raise OAuthError("consent_required", "every request is put to the person")
        scopes = [scope for scope in Scope if scope in asked] or list(Scope)
        nonce = query.nonce if OPENID in asked else None
        return Authorization(
            query.client_id, client.name, redirect_uri, query.state, query.code_challenge, scopes, audience, nonce
        )

    async def grant_owner(self, asked: Authorization, caller: Principal) -> str:
        assert caller.person_id is not None
        assert caller.address_id is not None
        return await self._grant(asked, Scope.OWNER, caller.person_id, caller.address_id, caller.workspace_id)

    async def grant_agent(self, asked: Authorization, agent: Address) -> str:
        return await self._grant(asked, Scope.AGENT, agent.owner_id, agent.id, agent.workspace_id)

    def own_agent(self, caller: Principal, typed_handle: str) -> Address:
        assert caller.person_id is not None
        for agent in lendable_agents(self._db, caller.person_id):
            if agent.handle == fold_handle(typed_handle):
                return agent
        raise NotFound("you own no such agent")

    def refusal(self, redirect_uri: str, state: str, error: OAuthError) -> str:
        return self._redirect(redirect_uri, state, error=error.error, error_description=str(error))

    def denial(self, asked: Authorization) -> str:
        return self.refusal(asked.redirect_uri, asked.state, OAuthError("access_denied", "the request was declined"))

    async def _grant(
        self, asked: Authorization, scope: Scope, person_id: str, address_id: str, workspace_id: str | None
    ) -> str:
        """Returns where the browser goes next, with the code."""
        asked.check_allows(scope)
        now_ms = self._clock.now_ms()
        row = GrantRow(
            id=new_id("grt"),
            person_id=person_id,
            address_id=address_id,
            workspace_id=workspace_id,
            scope=scope,
            audience=asked.audience,
            client_id=asked.client_id,
            client_name=asked.client_name,
            redirect_uri=asked.redirect_uri,
            challenge=asked.challenge,
            nonce=asked.nonce,
            created_ms=now_ms,
            expires_ms=now_ms + CODE_LIFETIME_S * 1000,
        )
        await self._system.ask(row.id, OpenGrant(row))
        return self._redirect(asked.redirect_uri, asked.state, code=self._mint.renewal(row.id, 0))

    def _redirect(self, redirect_uri: str, state: str, **answer: str) -> str:
        answer |= {"iss": self._mint.issuer} | ({"state": state} if state else {})
        return redirect_uri + ("&" if "?" in redirect_uri else "?") + urlencode(answer)
