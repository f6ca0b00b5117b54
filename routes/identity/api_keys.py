"""API keys, and the code flow of `posthouse login`."""

import re
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Meta
from quart import Request

from posthouse.actors.identity import (
    ANYONE,
    DIRECTORY,
    SESSION,
    SESSION_VIEWER,
    AddressBook,
    CreateApiKey,
    Issued,
    IssueKeyCode,
    RevokeOwnCredential,
    TradeKeyCode,
)
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.identity.addresses import TokenView, token_fields
from posthouse.routes.identity.sessions import SignInGuard
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import credentials
from posthouse.storage.identity.credentials import Credential
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.principals import Name, Principal, Role, Via

routes = Routes(API, tag="accounts.keys")

_LOOPBACK_URI = re.compile(r"http://(127\.0\.0\.1|\[::1\]|localhost)(:[0-9]{1,5})?(/[\w./~-]{0,200})?", re.ASCII)


class KeyView(TokenView):
    workspace: str
    role: Role


class CreatedKey(KeyView):
    key: str


def _scope(key: Credential, book: AddressBook) -> tuple[str, Role]:
    assert key.workspace_id is not None
    assert key.role is not None
    return book.workspace(key.workspace_id).slug, key.role


def _created(issued: Issued, book: AddressBook) -> CreatedKey:
    return CreatedKey(*token_fields(issued.credential), *_scope(issued.credential, book), issued.token)


class KeyList(Shape):
    keys: list[KeyView]


@routes.get("/api/keys", allow=SESSION)
async def list_keys(caller: Principal, db: Reader, book: AddressBook) -> KeyList:
    """The person's keys in all their workspaces."""
    assert caller.address_id is not None
    keys = credentials.of_address(db, caller.address_id, Via.API_KEY)
    return KeyList([KeyView(*token_fields(key), *_scope(key, book)) for key in keys])


class KeyWanted(Shape):
    label: Name = ""
    role: Role | None = None


@routes.post("/api/keys", allow=SESSION_VIEWER, status=201)
async def create_key(body: KeyWanted, caller: Principal, system: ActorSystem, book: AddressBook) -> CreatedKey:
    """Makes a key for this workspace, by default with the person's role. It is shown only here."""
    return _created(await system.ask(DIRECTORY, CreateApiKey(caller, body.role, body.label)), book)


@routes.delete("/api/keys/{key_id}", allow=SESSION)
async def revoke_key(key_id: str, caller: Principal, system: ActorSystem) -> None:
    """Ends the key, and the streams that it opened."""
    await system.ask(DIRECTORY, RevokeOwnCredential(caller, Via.API_KEY, key_id))


class LoginApproval(Shape):
    challenge: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{43}$")]
    redirect_uri: str | None = None
    state: Name = ""
    label: Name = "posthouse login"
    role: Role | None = None


class LoginCode(Shape):
    code: str
    redirect: str | None


@routes.post("/api/cli/authorize", allow=SESSION_VIEWER)
async def authorize(body: LoginApproval, caller: Principal, system: ActorSystem) -> LoginCode:
    """Approves a `posthouse login`. The code goes to the command by `redirect`, or else the person pastes it."""
    if body.redirect_uri and not _LOOPBACK_URI.fullmatch(body.redirect_uri):
        raise Invalid("`redirectUri` must be on loopback with no query, like http://127.0.0.1:49152/callback")
    code = await system.ask(DIRECTORY, IssueKeyCode(caller, body.role, body.label, body.challenge))
    query = urlencode({"code": code, "state": body.state})
    return LoginCode(code, f"{body.redirect_uri}?{query}" if body.redirect_uri else None)


class CodeTrade(Shape):
    code: str
    verifier: Annotated[str, Meta(min_length=43, max_length=128)]


@routes.post("/api/cli/token", allow=ANYONE)
async def trade_code(
    body: CodeTrade, request: Request, guard: SignInGuard, system: ActorSystem, book: AddressBook
) -> CreatedKey:
    """Trades a login code and its PKCE verifier for a key."""
    guard.check(request)
    return _created(await system.ask(DIRECTORY, TradeKeyCode(body.code, body.verifier)), book)
