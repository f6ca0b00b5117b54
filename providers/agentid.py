"""AgentID, the OpenID provider that vouches for an agent and says who owns it."""

import base64
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from posthouse.providers.identity_calls import IdentityCalls
from posthouse.providers.jwts import Claims, KeyDocument, PublishedKeys, peek, verified
from posthouse.providers.outbound import Outbound
from posthouse.runtime.clock import Clock
from posthouse.wire.errors import NotConfigured, Unauthenticated, Unavailable
from posthouse.wire.ids import pkce_challenge
from posthouse.wire.settings import BASE_URL_OR_NONE, Secret, Settings, Site, about

CALLBACK_PATH = "/oauth/callback"


class AgentIdSettings(Settings, frozen=True):
    agentid_client_id: Annotated[str, about("Switches on AgentID: the id of the node's client there.")] = ""
    agentid_client_secret: Annotated[Secret, about("That client's secret.")] = Secret("")
    agentid_issuer: Annotated[str, about("AgentID's issuer.", pattern=BASE_URL_OR_NONE)] = "https://auth.agentid.com"


class AgentClaims(Claims):
    actor_type: str = ""
    nonce: str | None = None
    owner_sub: str | None = None


class VerifiedAgent(msgspec.Struct):
    """From userinfo. The agent's and owner's emails are left unread, since they prove nothing here."""

    sub: str
    owner_sub: str = ""
    name: str | None = None


class _Configuration(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    userinfo_endpoint: str
    jwks_uri: str


class _Tokens(msgspec.Struct):
    access_token: str
    id_token: str


class AgentId:
    def __init__(self, settings: AgentIdSettings, site: Site, outbound: Outbound, clock: Clock) -> None:
        self._settings, self._issuer, self._clock = settings, settings.agentid_issuer.rstrip("/"), clock
        self._redirect_uri = site.public_url + CALLBACK_PATH
        self.is_on = bool(settings.agentid_client_id and settings.agentid_client_secret)
        self._call = IdentityCalls(outbound, "AgentID").call
        self._keys = PublishedKeys("AgentID", self._fetch_keys, clock)
        self._discovered: _Configuration | None = None

    def require(self) -> None:
        if not self.is_on:
            raise NotConfigured("AgentID is off: set --agentid-client-id and POSTHOUSE_AGENTID_CLIENT_SECRET")

    def signed(self, token: str) -> bool:
        """By the token's own word."""
        return peek(token).iss == self._issuer

    async def authorization_url(self, state: str, verifier: str, nonce: str) -> str:
        query = {"client_id": self._settings.agentid_client_id, "redirect_uri": self._redirect_uri, "state": state}
        query |= {"response_type": "code", "scope": "openid profile", "nonce": nonce}
        query |= {"code_challenge": pkce_challenge(verifier), "code_challenge_method": "S256"}
        return f"{(await self._configuration()).authorization_endpoint}?{urlencode(query)}"

    async def exchange(self, code: str, issuer: str, verifier: str, nonce: str) -> VerifiedAgent:
        if issuer not in ("", self._issuer):
            raise Unauthenticated("this answer does not come from AgentID")
        client = f"{quote_plus(self._settings.agentid_client_id)}:{quote_plus(self._settings.agentid_client_secret)}"
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        tokens = await self._call(
            (await self._configuration()).token_endpoint,
            _Tokens,
            f"Basic {base64.b64encode(client.encode()).decode()}",
            form | {"redirect_uri": self._redirect_uri},
            refusals=(400,),
        )
        claims = await self.claims(tokens.id_token)
        if claims.nonce not in (None, nonce):  # AgentID does not always echo it. PKCE binds the code regardless.
            raise Unauthenticated("AgentID's ID token belongs to another sign-in")
        return await self.agent(tokens.access_token, claims.sub)

    async def claims(self, token: str) -> AgentClaims:
        key, audiences = await self._keys.key_for(token), [self._settings.agentid_client_id]
        claims = verified(token, AgentClaims, key, "ES256", self._issuer, audiences, self._clock.now_ms())
        if claims.actor_type != "agent":
            raise Unauthenticated("this AgentID token is not an agent's")
        return claims

    async def agent(self, access_token: str, subject: str) -> VerifiedAgent:
        url = (await self._configuration()).userinfo_endpoint
        agent = await self._call(url, VerifiedAgent, f"Bearer {access_token}", refusals=(401, 403))
        if agent.sub != subject:
            raise Unauthenticated("AgentID's userinfo describes another agent")
        if not agent.owner_sub:
            raise Unauthenticated("AgentID names no owner for this agent")
        return agent

    async def _fetch_keys(self) -> KeyDocument:
        return await self._call((await self._configuration()).jwks_uri, KeyDocument)

    async def _configuration(self) -> _Configuration:
        self.require()
        if self._discovered is None:
            found = await self._call(f"{self._issuer}/.well-known/openid-configuration", _Configuration)
            if found.issuer != self._issuer:
                raise Unavailable("AgentID's configuration names another issuer than --agentid-issuer")
            self._discovered = found
        return self._discovered
