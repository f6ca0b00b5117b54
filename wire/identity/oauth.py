"""The OAuth server's messages. Their fields are spelled as the RFCs spell them."""

import unicodedata
from enum import StrEnum
from typing import Annotated

import msgspec

from posthouse.wire.errors import Invalid, Unauthenticated
from posthouse.wire.identity.principals import Audience

SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server"
TOKEN_PATH = "/oauth/token"
OPENID = "openid"
RESOURCE_PATHS = {Audience.API: "", Audience.MCP: "/mcp"}


class Scope(StrEnum):
    OWNER = "agentsub:owner"
    AGENT = "agentsub:agent"


class ClientAuthentication(StrEnum):
    NONE = "none"
    BASIC = "client_secret_basic"
    POST = "client_secret_post"


class OAuthError(Invalid):
    """A refusal that a client acts on by its name."""

    def __init__(self, error: str, description: str) -> None:
        super().__init__(description)
        self.error = error


class InvalidClient(Unauthenticated):
    pass


class OAuthFailure(msgspec.Struct):
    error: str
    error_description: str = ""
    # As in the node's other APIs.
    code: str = ""


class ResourceMetadata(msgspec.Struct, omit_defaults=True):
    """RFC 9728."""

    resource: str
    authorization_servers: list[str] = []
    scopes_supported: list[str] = []
    bearer_methods_supported: list[str] = []


class ServerMetadata(msgspec.Struct, omit_defaults=True):
    """RFC 8414, and OpenID Connect Discovery."""

    issuer: str
    token_endpoint: str
    grant_types_supported: list[str]
    response_types_supported: list[str]
    token_endpoint_auth_methods_supported: list[str]
    device_authorization_endpoint: str = ""
    authorization_endpoint: str = ""
    registration_endpoint: str = ""
    revocation_endpoint: str = ""
    revocation_endpoint_auth_methods_supported: list[str] = []
    jwks_uri: str = ""
    scopes_supported: list[str] = []
    response_modes_supported: list[str] = []
    code_challenge_methods_supported: list[str] = []
    subject_types_supported: list[str] = []
    id_token_signing_alg_values_supported: list[str] = []
    request_uri_parameter_supported: bool = True
    authorization_response_iss_parameter_supported: bool = False
    client_id_metadata_document_supported: bool = False


class ClientMetadata(msgspec.Struct):
    """What a client says of itself, in a registration (RFC 7591) or in the document at its id."""

    redirect_uris: list[str] = []
    client_name: Annotated[str, msgspec.Meta(max_length=100)] | None = None
    token_endpoint_auth_method: str | None = None
    # Those that it can use in place of the one that it prefers.
    token_endpoint_auth_methods_supported: list[str] | None = None
    grant_types: list[str] | None = None
    client_id: str | None = None


class Registration(msgspec.Struct, omit_defaults=True):
    client_id: str
    client_id_issued_at: int
    client_name: str
    redirect_uris: list[str]
    token_endpoint_auth_method: ClientAuthentication
    grant_types: list[str]
    response_types: list[str]
    client_secret: str | None = None
    client_secret_expires_at: int | None = None


class AuthorizationQuery(msgspec.Struct):
    client_id: str = ""
    redirect_uri: str = ""
    response_type: str = ""
    code_challenge: str = ""
    code_challenge_method: str = ""
    scope: str = ""
    resource: str = ""
    prompt: str = ""
    state: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    nonce: Annotated[str, msgspec.Meta(max_length=500)] = ""


class ClientRequest(msgspec.Struct):
    client_id: str = ""
    client_secret: str = ""


class TokenRequest(ClientRequest):
    grant_type: str = ""
    code: str = ""
    code_verifier: str = ""
    redirect_uri: str = ""
    refresh_token: str = ""
    device_code: str = ""
    resource: str = ""
    scope: str = ""


class RevocationRequest(ClientRequest):
    token: str = ""


class Tokens(msgspec.Struct, omit_defaults=True):
    access_token: str
    token_type: str
    expires_in: int | None = None
    scope: str | None = None
    refresh_token: str | None = None
    id_token: str | None = None
    # What the address's owner knows a peer by.
    label: str | None = None


def claimed_name(text: str) -> str:
    """One line with nothing that hides or reorders, so that it cannot pass for the node's own words around it."""
    return "".join(c for c in " ".join(text.split()) if not unicodedata.category(c).startswith("C")).replace('"', "'")
