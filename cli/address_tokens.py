"""The token for `posthouse tunnel --address`: made once with the saved login, then kept beside it."""

import click

from posthouse.cli import logins
from posthouse.cli.api import Api, RequestFailed, segment
from posthouse.wire.codec import Shape
from posthouse.wire.ids import fold_handle


class _Issued(Shape):
    token: str


def address_token(server: str | None, typed_handle: str, create: bool, api_key: str | None) -> tuple[str, str]:
    """Returns the node's URL and the token. With `api_key`, no saved login is needed."""
    handle = fold_handle(typed_handle)
    known_server = server or logins.load().server
    if known_server and (token := logins.address_token(known_server, handle)):
        return known_server, token
    api = Api.connect(server, api_key)
    try:
        issued = api.call("POST", f"/api/addresses/{segment(handle)}/tokens", _Issued, body={"label": "tunnel"})
    except RequestFailed as error:
        if error.status != 404:
            raise
        if not create:
            raise click.ClickException(f"your workspace has no address @{handle}; add --create to make it") from None
        issued = api.call("POST", "/api/addresses", _Issued, body={"handle": handle})
    logins.save_address_token(api.server, handle, issued.token)
    return api.server, issued.token


def forget_address_token(server: str, token: str) -> None:
    with logins.editing() as saved:
        if login := saved.logins.get(server):
            login.address_tokens = {handle: kept for handle, kept in login.address_tokens.items() if kept != token}
