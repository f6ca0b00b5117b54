"""Lets pages of other sites call the routes that an OAuth or MCP client needs. None of them reads a cookie."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta
from starlette.middleware.cors import CORSMiddleware

from posthouse.routes.http.subdomains import Asgi
from posthouse.wire.identity.oauth import TOKEN_PATH
from posthouse.wire.mcp import MCP_PATH
from posthouse.wire.settings import WEB_URL, Settings, about

_OPEN_TO_ALL = (
    "/.well-known/oauth-",
    "/.well-known/openid-configuration",
    "/oauth/jwks",
    "/oauth/register",
    "/oauth/revoke",
    TOKEN_PATH,
)


class McpOrigins(Settings, frozen=True):
    mcp_origin: Annotated[
        tuple[Annotated[str, Meta(pattern=WEB_URL)], ...], about("Another site whose pages may call /mcp. Repeatable.")
    ] = ()

    @property
    def allowed(self) -> list[str]:
        return [f"{url.scheme}://{url.netloc}".lower() for url in map(urlsplit, self.mcp_origin)]


class CrossOrigin:
    def __init__(self, app: Asgi, origins: McpOrigins) -> None:
        self._app, self._oauth, self._mcp = app, _open_to(["*"], app), _open_to(origins.allowed, app)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        path = scope.get("path", "")
        app = self._mcp if path == MCP_PATH else self._oauth if path.startswith(_OPEN_TO_ALL) else self._app
        await app(scope, receive, send)


def _open_to(origins: list[str], app: Asgi) -> Asgi:
    exposed = ["WWW-Authenticate", "Retry-After"]
    return CORSMiddleware(app, origins, ["GET", "POST", "DELETE"], allow_headers=["*"], expose_headers=exposed)
