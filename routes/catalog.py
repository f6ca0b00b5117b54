"""The node's APIs, as RFC 9727 lists them."""

import msgspec
from quart import Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import ANYONE
from posthouse.routes.http.endpoints import Media, Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.codec import encode
from posthouse.wire.settings import Site

routes = Routes(API, tag="hosted.catalog")

CATALOG_PATH = "/.well-known/api-catalog"
LINKSET = "application/linkset+json"
PROFILE = "https://www.rfc-editor.org/info/rfc9727"
# Each API's base, its description and that description's media type.
_APIS = (
    ("/api/v1/tenants", "/openapi.json", "application/json"),
    ("/api", "/api/openapi.yaml", "application/yaml"),
    ("/v1", "/v1/openapi.json", "application/json"),
)


class Target(msgspec.Struct, omit_defaults=True):
    href: str
    type: str = ""


class Links(msgspec.Struct, rename="kebab", omit_defaults=True):
    anchor: str
    item: list[Target] = []
    service_desc: list[Target] = []


@routes.get(CATALOG_PATH, allow=ANYONE, reply=Media(LINKSET))
async def api_catalog(site: Site) -> Response:
    """The node's APIs, and where each is described."""
    url = site.public_url
    linkset = [Links(url + base, service_desc=[Target(url + path, media)]) for base, path, media in _APIS]
    linkset.append(Links(url + CATALOG_PATH, item=[Target(api.anchor) for api in linkset]))
    headers = {"Link": f'<{url}{CATALOG_PATH}>; rel="api-catalog"'}
    return TrioResponse(encode({"linkset": linkset}), headers=headers, content_type=f'{LINKSET}; profile="{PROFILE}"')
