"""The device flow (RFC 8628), as an address and `posthouse pair` speak it."""

import re
import secrets
import unicodedata
from enum import StrEnum
from typing import Annotated

import msgspec

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
DEVICE_AUTHORIZATION_PATH = "/oauth/device_authorization"
DEVICE_PAGE_PATH = "/device"
PEER_TOKEN_PREFIX = "a2aow_"
POLL_INTERVAL_S = 5

# No vowels, so no words; and nothing that looks like something else.
_LETTERS, _DIGITS = "BCDFGHJKLMNPQRSTVWXZ", "23456789"


class PairingState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"


class DeviceRequest(msgspec.Struct):
    client_id: Annotated[str, msgspec.Meta(max_length=500)] = ""
    client_name: Annotated[str, msgspec.Meta(max_length=100)] = ""
    agent_card_url: Annotated[str, msgspec.Meta(max_length=500)] = ""
    # A peer token whose label and tasks the new token takes over.
    replaces_token: str = ""


class DeviceAuthorization(msgspec.Struct):
    device_code: str
    user_code: str
    verification_uri: str
    verification_uri_complete: str
    expires_in: int
    interval: int = POLL_INTERVAL_S


def new_user_code() -> str:
    return "-".join("".join(secrets.choice(alphabet) for _ in range(4)) for alphabet in (_LETTERS, _DIGITS))


def read_user_code(typed: str) -> str:
    code = re.sub(r"[^A-Z0-9]", "", unicodedata.normalize("NFKC", typed).upper())
    return f"{code[:4]}-{code[4:]}"
