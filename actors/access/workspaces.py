"""Who may bring people into a workspace, and remove them."""

from posthouse.wire.errors import Forbidden
from posthouse.wire.identity import Principal, Role


def may_invite(inviter: Role | None, role: Role) -> bool:
    return inviter is not None and inviter.rank >= max(Role.ADMIN.rank, role.rank)


def check_may_remove(caller: Principal, person_id: str) -> None:
    if caller.person_id != person_id and not caller.has_role(Role.OWNER):
        raise Forbidden("only an owner can remove another member")
