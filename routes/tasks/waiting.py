"""The waiting board, and what a workspace does about long waits."""

from posthouse.actors.identity import ADMIN, MEMBER, VIEWER
from posthouse.actors.notifications import Notifier
from posthouse.actors.tasks import ListQuery, Remind, SetWaitPolicy, Viewer, board_page, find_visible
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.reader import Reader
from posthouse.wire.identity.principals import Principal
from posthouse.wire.tasks.inbox import Board, Reminded, WaitPolicy

routes = Routes(API, tag="api.waiting")


class BoardQuery(ListQuery):
    mine: bool = False


@routes.get("/api/waiting", allow=VIEWER)
async def waiting(query: BoardQuery, caller: Principal, db: Reader) -> Board:
    """Who keeps the workspace's tasks waiting, oldest first, and what happens next."""
    return await db.run(board_page, caller, query, query.mine)


@routes.post("/api/waiting/{task_id}/remind", allow=MEMBER, status=202)
async def remind(task_id: str, caller: Principal, db: Reader, system: ActorSystem, notifier: Notifier) -> Reminded:
    """Reminds the person that a task waits for, at most once a minute."""
    wait = await system.ask(find_visible(db, caller, task_id)[0].id, Remind())
    return Reminded(wait.reminders, any(map(notifier.reaches, wait.people)))


@routes.get("/api/settings/wait-policy", allow=VIEWER)
async def get_wait_policy(caller: Principal, db: Reader) -> WaitPolicy:
    """When the workspace reminds, escalates and gives up, in seconds."""
    return Viewer(db, caller).policy()


@routes.put("/api/settings/wait-policy", allow=ADMIN)
async def set_wait_policy(body: WaitPolicy, caller: Principal, db: Reader, system: ActorSystem) -> WaitPolicy:
    """Replaces the policy, for the questions that are already open too."""
    assert caller.workspace_id is not None
    await system.ask(caller.workspace_id, SetWaitPolicy(body))
    return Viewer(db, caller).policy()
