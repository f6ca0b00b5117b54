"""GitHub and Google as sign-in providers: the OAuth 2.0 code flow, with PKCE."""

from abc import ABC, abstractmethod
from typing import Annotated, TypeVar
from urllib.parse import urlencode

import msgspec

from posthouse.providers.outbound import Outbound, Unreachable
from posthouse.wire.errors import Forbidden, NotConfigured, Unavailable
from posthouse.wire.ids import fold, pkce_challenge
from posthouse.wire.settings import Secret, Settings, about

Answer = TypeVar("Answer")

_GITHUB = "https://github.com"
_URL = r"^https?://[^\s?#@]+$"


class SignInProviders(Settings, frozen=True):
    github_client_id: Annotated[str, about("Switches on GitHub sign-in: the client id of an OAuth app.")] = ""
    github_client_secret: Annotated[Secret, about("That app's client secret.")] = Secret("")
    github_url: Annotated[str, about("GitHub, or a GitHub Enterprise Server.", pattern=_URL)] = _GITHUB
    google_client_id: Annotated[str, about("Switches on Google sign-in: the id of an OAuth client.")] = ""
    google_client_secret: Annotated[Secret, about("That client's secret.")] = Secret("")
    google_issuer: Annotated[str, about("Where Google's OpenID configuration is published.", pattern=_URL)] = (
        "https://accounts.google.com"
    )


class OutsideAccount(msgspec.Struct):
    provider: str
    subject: str
    email: str
    vouches_for_email: bool
    login: str
    name: str

    @property
    def id(self) -> str:
        return f"{self.provider}:{self.subject}"


class _Endpoints(msgspec.Struct):
    authorization_endpoint: str
    token_endpoint: str
    userinfo_endpoint: str


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]*\Z")] = ""
    error: str = ""


class SignInProvider(ABC):
    name: str
    scope: str

    def __init__(self, outbound: Outbound, client_id: str, client_secret: str) -> None:
        self._outbound, self._client_id, self._client_secret = outbound, client_id, client_secret
        self.is_on = bool(client_id and client_secret)

    def require(self) -> None:
        if not self.is_on:
            settings = f"--{self.name}-client-id and POSTHOUSE_{self.name.upper()}_CLIENT_SECRET"
            raise NotConfigured(f"{self.name} sign-in is off: set {settings}")

    async def authorization_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        query = {"client_id": self._client_id, "redirect_uri": redirect_uri, "response_type": "code", "state": state}
        query |= {"scope": self.scope, "code_challenge": pkce_challenge(verifier), "code_challenge_method": "S256"}
        return f"{(await self._endpoints()).authorization_endpoint}?{urlencode(query)}"

    async def account(self, code: str, redirect_uri: str, verifier: str) -> OutsideAccount:
        endpoints = await self._endpoints()
        form = {"client_id": self._client_id, "client_secret": self._client_secret, "redirect_uri": redirect_uri}
        form |= {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        grant = await self._call(endpoints.token_endpoint, _Grant, headers, urlencode(form).encode())
        if not grant.access_token:  # GitHub refuses with status 200.
            raise Forbidden(f"{self.name} refused the sign-in: {grant.error[:100]}")
        return await self._profile(endpoints.userinfo_endpoint, {"Authorization": f"Bearer {grant.access_token}"})

    async def _call(self, url: str, answer_type: type[Answer], headers: dict[str, str], form: bytes = b"") -> Answer:
        headers = {"Accept": "application/json", "User-Agent": "posthouse"} | headers
        try:
            fetched = await self._outbound.request("POST" if form else "GET", url, headers=headers, body=form)
        except Unreachable as error:
            raise Unavailable(f"{self.name} could not be reached: {error}") from None
        try:
            return msgspec.json.decode(fetched.body, type=answer_type)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Unavailable(f"{self.name} gave an unusable answer, with status {fetched.status}") from None

    @abstractmethod
    async def _endpoints(self) -> _Endpoints: ...

    @abstractmethod
    async def _profile(self, url: str, headers: dict[str, str]) -> OutsideAccount: ...


class _GitHubUser(msgspec.Struct):
    id: int
    login: str
    name: str | None = None


class _GitHubEmail(msgspec.Struct):
    email: str
    primary: bool
    verified: bool


class GitHub(SignInProvider):
    name, scope = "github", "user:email"

    def __init__(self, outbound: Outbound, settings: SignInProviders) -> None:
        super().__init__(outbound, settings.github_client_id, settings.github_client_secret)
        self._url = settings.github_url.rstrip("/")

    async def _endpoints(self) -> _Endpoints:
        api = "https://api.github.com" if self._url == _GITHUB else f"{self._url}/api/v3"
        return _Endpoints(f"{self._url}/login/oauth/authorize", f"{self._url}/login/oauth/access_token", f"{api}/user")

    async def _profile(self, url: str, headers: dict[str, str]) -> OutsideAccount:
        user = await self._call(url, _GitHubUser, headers)
        emails = await self._call(f"{url}/emails?per_page=100", list[_GitHubEmail], headers)
        email = next((one for one in emails if one.primary), _GitHubEmail("", False, False))
        # Each Enterprise Server numbers its users afresh.
        subject = str(user.id) if self._url == _GITHUB else f"{user.id}@{self._url.partition('://')[2]}"
        return OutsideAccount(self.name, subject, email.email, email.verified, user.login, user.name or "")


class _GoogleUser(msgspec.Struct):
    sub: str
    email: str = ""
    email_verified: bool = False
    name: str = ""
    hd: str = ""


class Google(SignInProvider):
    name, scope = "google", "openid email profile"

    def __init__(self, outbound: Outbound, settings: SignInProviders) -> None:
        super().__init__(outbound, settings.google_client_id, settings.google_client_secret)
        self._configuration_url = f"{settings.google_issuer.rstrip('/')}/.well-known/openid-configuration"
        self._discovered: _Endpoints | None = None

    async def _endpoints(self) -> _Endpoints:
        self._discovered = self._discovered or await self._call(self._configuration_url, _Endpoints, {})
        return self._discovered

    async def _profile(self, url: str, headers: dict[str, str]) -> OutsideAccount:
        user = await self._call(url, _GoogleUser, headers)
        # Any other mailbox may have changed hands since Google verified it.
        is_hosted = bool(user.hd) or fold(user.email).endswith("@gmail.com")
        login = user.email.partition("@")[0]
        return OutsideAccount(self.name, user.sub, user.email, user.email_verified and is_hosted, login, user.name)
