"""Adding people, and keys for them."""

from posthouse.actors.access.rules import OPERATOR_SOCKET
from posthouse.actors.identity.credentials import IssueKeyByEmail
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.passwords import Passwords
from posthouse.actors.identity.people import AddPerson
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.wire.operator import AddedPerson, KeyRequest, NewKey, PersonRequest

routes = Routes(API)


@routes.post("/people", allow=OPERATOR_SOCKET, status=201)
async def add_person(body: PersonRequest, passwords: Passwords, system: ActorSystem) -> AddedPerson:
    password_hash = await passwords.hash(body.password)
    added = await system.ask(DIRECTORY, AddPerson(body.email, body.handle, password_hash, body.operator))
    return AddedPerson(added.person.id, added.person.email, added.address.handle, added.person.operator)


@routes.post("/keys", allow=OPERATOR_SOCKET, status=201)
async def issue_key(body: KeyRequest, system: ActorSystem) -> NewKey:
    return NewKey((await system.ask(DIRECTORY, IssueKeyByEmail(body.email, body.workspace))).token)
