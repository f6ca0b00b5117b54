"""Who may bring people into a workspace, and remove them."""

from posthouse.wire.errors import Forbidden
from posthouse.wire.identity.principals import Principal, Role


def may_invite(inviter: Role | None, role: Role) -> bool:
    return inviter is not None and inviter.rank >= max(Role.ADMIN.rank, role.rank)


def check_may_remove(caller: Principal, person_id: str, keep_tokens: bool) -> None:
    if caller.person_id != person_id and not caller.has_role(Role.OWNER):
        raise Forbidden("only an owner can remove another member")
    if keep_tokens and caller.person_id == person_id:
        raise Forbidden("you cannot keep your own tokens (keepTokens): have another owner remove you")


def workspace_of(caller: Principal) -> str:
    """The only workspace whose activity the caller reads. Whoever has a role has one."""
    assert caller.workspace_id is not None
    return caller.workspace_id
