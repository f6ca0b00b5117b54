"""The operator's say over people, addresses and workspaces."""

from posthouse.actors.identity import (
    DIRECTORY,
    OPERATOR_SOCKET,
    AddPerson,
    AmendPerson,
    DisablePerson,
    EnablePerson,
    InviteAsOperator,
    IssueKeyByEmail,
    JoinWorkspace,
    Passwords,
    SetQuotas,
    SuspendAddress,
)
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import people
from posthouse.storage.reader import Db, Reader
from posthouse.wire.codec import timestamp
from posthouse.wire.operator.commands import (
    AddedPerson,
    Amendment,
    Disabling,
    Enabling,
    Handover,
    InvitationRequest,
    Joining,
    KeyRequest,
    ListedPerson,
    NewInvitation,
    NewKey,
    PersonRequest,
    QuotaRequest,
    Quotas,
    Suspension,
)

routes = Routes(API, tag="operator.people")


@routes.post("/people", allow=OPERATOR_SOCKET, status=201)
async def add_person(body: PersonRequest, passwords: Passwords, system: ActorSystem) -> AddedPerson:
    password_hash = await passwords.hash(body.password)
    adding = AddPerson(body.email, body.handle, password_hash, body.operator, body.workspace, body.role)
    added = await system.ask(DIRECTORY, adding)
    return AddedPerson(added.person.id, added.person.email, added.address.handle, added.person.operator)


@routes.post("/keys", allow=OPERATOR_SOCKET, status=201)
async def issue_key(body: KeyRequest, system: ActorSystem) -> NewKey:
    return NewKey((await system.ask(DIRECTORY, IssueKeyByEmail(body.email, body.workspace))).token)


@routes.get("/people", allow=OPERATOR_SOCKET)
async def list_people(db: Reader) -> list[ListedPerson]:
    return await db.run(_everyone)


def _everyone(db: Db) -> list[ListedPerson]:
    return [
        ListedPerson(
            id=person.id,
            email=person.email,
            handle=person.handle,
            verified=person.verified,
            operator=person.operator,
            disabled=person.disabled,
            roles={workspace.slug: role for workspace, role in people.places(db, person.id)},
            created_at=timestamp(person.created_ms),
        )
        for person in people.profiles(db)
    ]


@routes.post("/people/amend", allow=OPERATOR_SOCKET, status=204)
async def amend_person(body: Amendment, passwords: Passwords, system: ActorSystem) -> None:
    password_hash = None if body.password is None else await passwords.hash(body.password)
    await system.ask(DIRECTORY, AmendPerson(body.person, body.operator, body.verified, password_hash))


@routes.post("/people/disable", allow=OPERATOR_SOCKET)
async def disable_person(body: Disabling, system: ActorSystem) -> Handover:
    return await system.ask(DIRECTORY, DisablePerson(body.person, body.successor, body.keep_tokens))


@routes.post("/people/enable", allow=OPERATOR_SOCKET, status=204)
async def enable_person(body: Enabling, system: ActorSystem) -> None:
    await system.ask(DIRECTORY, EnablePerson(body.person))


@routes.post("/people/join", allow=OPERATOR_SOCKET, status=204)
async def join_workspace(body: Joining, system: ActorSystem) -> None:
    await system.ask(DIRECTORY, JoinWorkspace(body.person, body.workspace, body.role))


@routes.post("/invitations", allow=OPERATOR_SOCKET, status=201)
async def invite(body: InvitationRequest, system: ActorSystem) -> NewInvitation:
    return NewInvitation(await system.ask(DIRECTORY, InviteAsOperator(body.email, body.workspace, body.role)))


@routes.post("/addresses/suspension", allow=OPERATOR_SOCKET, status=204)
async def suspend_address(body: Suspension, system: ActorSystem) -> None:
    await system.ask(DIRECTORY, SuspendAddress(body.handle, body.suspended))


@routes.post("/workspaces/quotas", allow=OPERATOR_SOCKET)
async def set_quotas(body: QuotaRequest, system: ActorSystem) -> Quotas:
    workspace = await system.ask(DIRECTORY, SetQuotas(body.workspace, body.quotas))
    return Quotas(workspace.max_addresses, workspace.max_members, workspace.max_tasks_per_min)
