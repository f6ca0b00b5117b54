"""How an agent is shown: its name, description and picture."""

from typing import Annotated

import trio
from msgspec import UNSET, Meta, UnsetType
from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import ANYONE, DIRECTORY, AddressBook, EditAddress, Edits
from posthouse.actors.ledger import PERSON_WRITING, CreditAccess
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.endpoints import Media, Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity.addresses import Address
from posthouse.storage.ledger.avatars import FORMATS, MAX_UPLOAD_BYTES, Avatars, check_size
from posthouse.wire.codec import Shape
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.accounts import AccountProfile, Id
from posthouse.wire.settings import Site

routes = Routes(V1, tag="credits.profiles")


class Profiles:
    def __init__(self, avatars: Avatars, site: Site) -> None:
        self._avatars, self._site = avatars, site

    def of(self, address: Address) -> AccountProfile:
        url = f"{self._site.public_url}/v1/agents/{address.id}/avatar" if self._avatars.picture(address.id) else None
        return AccountProfile(address.id, address.handle, address.kind, address.display_name, address.description, url)


class ProfilePatch(Shape):
    display_name: Annotated[str, Meta(max_length=200)] | UnsetType = UNSET
    description: Annotated[str, Meta(max_length=4000)] | UnsetType = UNSET


@routes.patch("/v1/owner/agents/{agent_id}/profile", allow=PERSON_WRITING)
async def set_profile(
    agent_id: str, body: ProfilePatch, caller: Principal, access: CreditAccess, profiles: Profiles, system: ActorSystem
) -> AccountProfile:
    """Changes the name and description of the account's address."""
    address = access.owned_account(caller, agent_id)
    edits = Edits(display_name=body.display_name, description=body.description)
    return profiles.of(await system.ask(DIRECTORY, EditAddress(caller, address.handle, edits)))


class AvatarUpload(Shape):
    upload_id: str
    upload_url: str
    max_bytes: int
    formats: tuple[str, ...]


@routes.post("/v1/owner/agents/{agent_id}/avatar/upload", allow=PERSON_WRITING, status=201)
async def start_avatar_upload(
    agent_id: str, caller: Principal, access: CreditAccess, avatars: Avatars, site: Site
) -> AvatarUpload:
    """PUT the picture to `uploadUrl` with the same credential, then finalize. It replaces an unfinished upload."""
    upload_id = await avatars.start_upload(access.owned_account(caller, agent_id).id)
    url = f"{site.public_url}/v1/owner/agents/{agent_id}/avatar/upload/{upload_id}"
    return AvatarUpload(upload_id, url, MAX_UPLOAD_BYTES, FORMATS)


@routes.put("/v1/owner/agents/{agent_id}/avatar/upload/{upload_id}", allow=PERSON_WRITING, status=204)
async def receive_avatar(
    agent_id: str,
    upload_id: str,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    avatars: Avatars,
    bodies: Bodies,
) -> None:
    """Takes the picture's bytes as the body."""
    address = access.owned_account(caller, agent_id)
    check_size(request.content_length or 0)
    await avatars.receive(address.id, upload_id, await bodies.read(request, caller))


class FinishedUpload(Shape):
    upload_id: Id


@routes.post("/v1/owner/agents/{agent_id}/avatar/finalize", allow=PERSON_WRITING)
async def finalize_avatar(
    agent_id: str, body: FinishedUpload, caller: Principal, access: CreditAccess, avatars: Avatars, profiles: Profiles
) -> AccountProfile:
    """Decodes the upload, and keeps it redrawn as a small PNG."""
    address = access.owned_account(caller, agent_id)
    await avatars.finalize(address.id, body.upload_id)
    return profiles.of(address)


@routes.get("/v1/agents/{agent_id}/avatar", allow=ANYONE, reply=Media("image/png"))
async def read_avatar(agent_id: str, book: AddressBook, avatars: Avatars) -> Response:
    """An agent's picture, for anyone who knows its id."""
    path = avatars.picture(book.get(agent_id).id)
    if path is None:
        raise NotFound("this address has no avatar")
    headers = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
    return TrioResponse(await trio.Path(path).read_bytes(), headers=headers, content_type="image/png")
