"""Who the caller is, their workspaces, and those workspaces' members."""

from posthouse.actors.identity import (
    DIRECTORY,
    PERSON,
    SESSION,
    SESSION_ADMIN,
    SESSION_OWNER,
    SESSION_VIEWER,
    VIEWER,
    AddressBook,
    CreateWorkspace,
    RemoveMember,
    RenameWorkspace,
    SetRole,
    active_person,
)
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import people
from posthouse.storage.identity.people import Workspace
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.identity.principals import Name, Principal, Role, Via
from posthouse.wire.ids import handle_stem

routes = Routes(API, tag="accounts.workspaces")


class WorkspaceView(Shape):
    id: str
    slug: str
    name: str
    role: Role


def workspace_view(workspace: Workspace, role: Role) -> WorkspaceView:
    return WorkspaceView(workspace.id, workspace.slug, workspace.name, role)


def _workspaces_of(db: Reader, person_id: str) -> list[WorkspaceView]:
    return [workspace_view(workspace, role) for workspace, role in people.places(db, person_id)]


class LinkedAccount(Shape):
    id: str
    provider: str
    email: str


class Me(Shape):
    id: str
    email: str
    verified: bool
    operator: bool
    has_password: bool
    handle: str
    display_name: str
    via: Via
    workspace: WorkspaceView | None
    workspaces: list[WorkspaceView]
    identities: list[LinkedAccount]


@routes.get("/api/me", allow=PERSON)
async def me(caller: Principal, db: Reader, book: AddressBook) -> Me:
    """The person, and the workspace and role that this call has. A key sees only its own workspace."""
    assert caller.person_id is not None
    assert caller.address_id is not None
    person, address = active_person(db, caller.person_id), book.get(caller.address_id)
    here = (
        workspace_view(book.workspace(caller.workspace_id), caller.role)
        if caller.workspace_id and caller.role
        else None
    )
    if caller.via is Via.SESSION:
        workspaces, identities = _workspaces_of(db, person.id), people.identities_of(db, person.id)
    else:
        workspaces, identities = [here] if here else [], []
    return Me(
        id=person.id,
        email=person.email,
        verified=person.verified,
        operator=person.operator,
        has_password=person.password_hash is not None,
        handle=address.handle,
        display_name=address.display_name,
        via=caller.via,
        workspace=here,
        workspaces=workspaces,
        identities=[LinkedAccount(identity.id, identity.provider, identity.email) for identity in identities],
    )


class WorkspaceList(Shape):
    workspaces: list[WorkspaceView]


@routes.get("/api/workspaces", allow=SESSION)
async def list_workspaces(caller: Principal, db: Reader) -> WorkspaceList:
    """The person's workspaces. The first is the one used when `Lagrange-Workspace` names none."""
    assert caller.person_id is not None
    return WorkspaceList(_workspaces_of(db, caller.person_id))


class NewWorkspace(Shape):
    slug: str = ""
    name: Name = ""


@routes.post("/api/workspaces", allow=SESSION, status=201)
async def create_workspace(body: NewWorkspace, caller: Principal, system: ActorSystem) -> WorkspaceView:
    """Makes a workspace that the person owns. With no `slug`, one is made from the name."""
    assert caller.person_id is not None
    creating = CreateWorkspace(caller.person_id, body.slug or handle_stem(body.name), body.name)
    return workspace_view(await system.ask(DIRECTORY, creating), Role.OWNER)


class WorkspaceName(Shape):
    name: Name


@routes.put("/api/workspace", allow=SESSION_ADMIN)
async def rename_workspace(body: WorkspaceName, caller: Principal, system: ActorSystem) -> WorkspaceView:
    """Changes the workspace's name. Its slug stays."""
    assert caller.workspace_id is not None
    assert caller.role is not None
    return workspace_view(await system.ask(DIRECTORY, RenameWorkspace(caller.workspace_id, body.name)), caller.role)


class UserView(Shape):
    id: str
    handle: str
    display_name: str


class UserList(Shape):
    users: list[UserView]


@routes.get("/api/users", allow=VIEWER)
async def list_users(caller: Principal, db: Reader) -> UserList:
    """The workspace's people, as addresses to send to."""
    assert caller.workspace_id is not None
    roster = await db.run(people.roster, caller.workspace_id)
    return UserList([UserView(person.id, person.handle, person.display_name) for person, _ in roster])


class MemberView(UserView):
    email: str
    verified: bool
    role: Role


class MemberList(Shape):
    members: list[MemberView]


@routes.get("/api/workspace/members", allow=VIEWER)
async def list_members(caller: Principal, db: Reader) -> MemberList:
    """The workspace's people with their roles. A member's `id` is the person's."""
    assert caller.workspace_id is not None
    roster = await db.run(people.roster, caller.workspace_id)
    return MemberList(
        [MemberView(one.id, one.handle, one.display_name, one.email, one.verified, role) for one, role in roster]
    )


class NewRole(Shape):
    role: Role


@routes.put("/api/workspace/members/{person_id}", allow=SESSION_OWNER, status=204)
async def set_role(person_id: str, body: NewRole, caller: Principal, system: ActorSystem) -> None:
    """Changes a member's role, which also caps their keys."""
    assert caller.workspace_id is not None
    await system.ask(DIRECTORY, SetRole(caller.workspace_id, person_id, body.role))


class Removal(Shape):
    keep_tokens: bool = False


@routes.delete("/api/workspace/members/{person_id}", allow=SESSION_VIEWER)
async def remove_member(person_id: str, query: Removal, caller: Principal, system: ActorSystem) -> None:
    """An owner removes anyone, and anyone may leave. Their keys and streams for the workspace end.

    So do the agent tokens that they made there, unless the owner who removes them gives `keepTokens=true`.
    """
    await system.ask(DIRECTORY, RemoveMember(caller, person_id, query.keep_tokens))
