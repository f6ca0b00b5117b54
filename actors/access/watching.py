"""Which workspaces see a task in their activity, and as part of which run."""

from posthouse.actors.access.tasks import workspace_sees
from posthouse.storage import tasks
from posthouse.storage.reader import Db
from posthouse.storage.tasks import TaskRow
from posthouse.wire.identity import Principal

# A workspace, and the key of the run that it sees the task in.
Side = tuple[str, int]


def workspace_of(caller: Principal) -> str:
    """The only workspace whose activity the caller reads. Whoever has a role has one."""
    assert caller.workspace_id is not None
    return caller.workspace_id


def run_key(db: Db, workspace_id: str, task: TaskRow) -> int:
    """A run reaches up only as far as the workspace sees, so a task delegated to it from outside starts one."""
    while task.parent_id is not None:
        parent = tasks.by_id(db, task.parent_id)
        if parent is None or not workspace_sees(workspace_id, parent):
            break
        task = parent
    return 2 * task.number + (workspace_id != task.workspace_id)


def sides(db: Db, task: TaskRow) -> list[Side]:
    workspace_ids = {task.workspace_id, task.sender_workspace_id}
    return [(workspace_id, run_key(db, workspace_id, task)) for workspace_id in workspace_ids if workspace_id]
