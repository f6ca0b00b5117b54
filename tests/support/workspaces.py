"""Workspaces with several people, and connections between workspaces."""

from dataclasses import replace

from posthouse.actors.identity.credentials import IssueKeyByEmail
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.people import AddPerson, JoinWorkspace
from posthouse.wire.identity.principals import Role
from tests.support.node import _CHEAP_HASH, Person


async def add_member(node, owner, person, role="member"):
    """Puts `person`, a Person or a new one's handle, in the workspace that is named after `owner`.

    The result's `token` is a key for that workspace.
    """
    if isinstance(person, str):
        email = f"{person}@example.com"
        adding = AddPerson(email, person, _CHEAP_HASH, workspace_slug=owner.handle, role=Role(role))
        person = Person((await node.system.ask(DIRECTORY, adding)).person.id, email, person, "")
    else:
        await node.system.ask(DIRECTORY, JoinWorkspace(person.email, owner.handle, Role(role)))
    key = await node.system.ask(DIRECTORY, IssueKeyByEmail(person.email, owner.handle))
    return replace(person, token=key.token)
