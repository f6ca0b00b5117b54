"""Signing in with an account at another provider."""

import itertools

from posthouse.actors.identity.credentials import NewSession, sign_in, start_session
from posthouse.actors.identity.directory import Directory
from posthouse.actors.identity.finding import active_person
from posthouse.actors.identity.people import Newcomer
from posthouse.actors.identity.sign_in.invitations import open_invitation
from posthouse.actors.identity.sign_in.signup import enrol
from posthouse.providers.sign_in import OutsideAccount
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity import addresses, people
from posthouse.storage.identity.people import IDENTITIES, PEOPLE, OutsideIdentity
from posthouse.storage.reader import Db
from posthouse.wire.errors import Conflict, Forbidden, NotFound
from posthouse.wire.ids import RESERVED_HANDLES, fold, handle_stem, new_email


class SignInFromOutside(ActorMessage[NewSession]):
    account: OutsideAccount
    invitation_token: str


@handler
def sign_in_from_outside(directory: Directory, message: SignInFromOutside, change: Change) -> NewSession:
    """An email joins two accounts only if both sides have verified it."""
    db, account = directory.db, message.account
    if identity := IDENTITIES.get(db, account.id):
        return sign_in(db, identity.person_id, change)
    if not account.vouches_for_email:
        raise Forbidden(f"{account.provider} does not vouch for your email: sign in another way, then link it")
    email = new_email(account.email)
    person = people.by_email(db, email)
    if person is None:
        token = message.invitation_token
        invitation_id = open_invitation(db, token, change.now_ms)[0].id if token else None
        newcomer = Newcomer(email, unused_handle(db, account.login), None, account.name[:200])
        added = enrol(directory, newcomer, invitation_id, change, verified=True)
        session = start_session(added.person, added.address.id, change)
    elif person.verified:
        session = sign_in(db, person.id, change)
    else:
        raise Conflict(
            f"the account for {email} is unverified: sign in with its password, then link {account.provider}"
        )
    change.write(IDENTITIES.insert(OutsideIdentity(account.id, account.provider, session.person.id, email)))
    return session


def unused_handle(db: Db, login: str) -> str:
    stem = handle_stem(login)
    stem = stem if len(stem) > 1 else "person"
    return next(
        handle
        for handle in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        if not (handle in RESERVED_HANDLES or addresses.by_handle(db, handle) or people.workspace_by_slug(db, handle))
    )


class LinkIdentity(ActorMessage[None]):
    person_id: str
    account: OutsideAccount


@handler
def link_identity(directory: Directory, message: LinkIdentity, change: Change) -> None:
    db, account = directory.db, message.account
    person, identity = active_person(db, message.person_id), IDENTITIES.get(db, account.id)
    if identity is None:
        change.write(IDENTITIES.insert(OutsideIdentity(account.id, account.provider, person.id, fold(account.email))))
    elif identity.person_id != person.id:
        raise Conflict(f"that {account.provider} account signs in someone else")
    if account.vouches_for_email and fold(account.email) == person.email:
        person.verified = True
        change.write(PEOPLE.update(person, "verified"))


class UnlinkIdentity(ActorMessage[None]):
    person_id: str
    identity_id: str


@handler
def unlink_identity(directory: Directory, message: UnlinkIdentity, change: Change) -> None:
    person = active_person(directory.db, message.person_id)
    linked = [identity.id for identity in people.identities_of(directory.db, person.id)]
    if message.identity_id not in linked:
        raise NotFound("you have no such linked account")
    if len(linked) == 1 and person.password_hash is None:
        raise Conflict("this is your only way to sign in: set a password first")
    change.write(IDENTITIES.delete(message.identity_id))
