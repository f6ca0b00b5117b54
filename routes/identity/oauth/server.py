"""What OAuth clients call: discovery, registration, tokens and revocation."""

from quart import Request, Response

from posthouse.actors.identity import ALGORITHM, ANYONE, GRANT_TYPES, OAUTH_JWKS_PATH, Clients, Grants, TokenMint
from posthouse.routes.http.callers import RESOURCE_METADATA_PATH
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import secret_reply
from posthouse.routes.identity.oauth.exchanges import FORM, OAUTH, OAuthRequests
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.oauth import (
    OPENID,
    SERVER_METADATA_PATH,
    TOKEN_PATH,
    ClientAuthentication,
    ClientMetadata,
    OAuthError,
    Registration,
    ResourceMetadata,
    RevocationRequest,
    Scope,
    ServerMetadata,
    TokenRequest,
    Tokens,
)
from posthouse.wire.identity.principals import Audience

routes = Routes(OAUTH, tag="oauth.server")


@routes.get(SERVER_METADATA_PATH, allow=ANYONE)
@routes.get("/.well-known/openid-configuration", allow=ANYONE)
async def server_metadata(mint: TokenMint) -> ServerMetadata:
    """The OAuth server's endpoints and abilities (RFC 8414, OpenID Connect Discovery)."""
    issuer = mint.issuer
    return ServerMetadata(
        issuer=issuer,
        authorization_endpoint=f"{issuer}/oauth/authorize",
        token_endpoint=issuer + TOKEN_PATH,
        registration_endpoint=f"{issuer}/oauth/register",
        revocation_endpoint=f"{issuer}/oauth/revoke",
        jwks_uri=issuer + OAUTH_JWKS_PATH,
        grant_types_supported=GRANT_TYPES,
        response_types_supported=["code"],
        response_modes_supported=["query"],
        scopes_supported=[*Scope, OPENID],
        token_endpoint_auth_methods_supported=[*ClientAuthentication],
        revocation_endpoint_auth_methods_supported=[*ClientAuthentication],
        code_challenge_methods_supported=["S256"],
        subject_types_supported=["public"],
        id_token_signing_alg_values_supported=[ALGORITHM],
        request_uri_parameter_supported=False,
        authorization_response_iss_parameter_supported=True,
        client_id_metadata_document_supported=True,
    )


@routes.get(RESOURCE_METADATA_PATH, allow=ANYONE)
async def api_metadata(mint: TokenMint) -> ResourceMetadata:
    """Where to get a token for the API (RFC 9728)."""
    return _resource(mint, Audience.API)


@routes.get(f"{RESOURCE_METADATA_PATH}/mcp", allow=ANYONE)
async def mcp_metadata(mint: TokenMint) -> ResourceMetadata:
    """Where to get a token for /mcp (RFC 9728)."""
    return _resource(mint, Audience.MCP)


def _resource(mint: TokenMint, audience: Audience) -> ResourceMetadata:
    return ResourceMetadata(mint.resources[audience], [mint.issuer], [*Scope], ["header"])


@routes.post("/oauth/register", allow=ANYONE, status=201, takes=ClientMetadata, reply=Registration)
async def register_client(request: Request, exchanges: OAuthRequests, clients: Clients) -> Response:
    """Registers a client (RFC 7591). That grants nothing until a person consents."""
    try:
        metadata = await exchanges.read(request, ClientMetadata)
    except Invalid as refusal:
        raise OAuthError("invalid_client_metadata", str(refusal)) from None
    return secret_reply(clients.register(metadata), 201)


@routes.post(TOKEN_PATH, allow=ANYONE, takes=(FORM, TokenRequest), reply=Tokens)
async def issue_tokens(request: Request, exchanges: OAuthRequests, grants: Grants) -> Response:
    """Trades a code or a refresh token for tokens.

    A second use revokes its grant, but for a refresh token that was only just replaced.
    """
    return secret_reply(await grants.renew(await exchanges.read_from_client(request, TokenRequest)))


@routes.post("/oauth/revoke", allow=ANYONE, takes=(FORM, RevocationRequest))
async def revoke_tokens(request: Request, exchanges: OAuthRequests, grants: Grants) -> None:
    """Ends the grant of an access token or refresh token (RFC 7009)."""
    await grants.revoke(await exchanges.read_from_client(request, RevocationRequest))
