"""Who may do what with a task."""

from posthouse.storage.tasks import TaskRow
from posthouse.wire.errors import Forbidden
from posthouse.wire.identity import Principal, Role, Via


def is_sender(caller: Principal, task: TaskRow) -> bool:
    """A task that was sent anonymously belongs to whoever knows its id."""
    return task.sender_id is None or (
        task.sender_id == caller.address_id and task.sender_workspace_id == caller.workspace_id
    )


def check_may_act(caller: Principal) -> None:
    """For sending, answering and cancelling."""
    if caller.person_id is not None and not caller.has_role(Role.MEMBER):
        raise Forbidden("this needs the role member or higher")
    if caller.address_id is None and caller.via is not Via.ANONYMOUS:
        raise Forbidden("this credential has no address to send from")


def may_delegate_from(caller: Principal, parent: TaskRow) -> bool:
    return parent.address_id == caller.address_id


def may_learn_of(parent: TaskRow, child: TaskRow) -> bool:
    """Whether the parent's sender may hear that it was delegated. A workspace's inner workings are its own."""
    return parent.sender_workspace_id is not None and parent.sender_workspace_id in (
        child.sender_workspace_id,
        child.workspace_id,
    )
