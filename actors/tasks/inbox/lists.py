"""Pages of tasks and of waits. Each runs on a reader's thread."""

from typing import Annotated

from msgspec import Meta

from posthouse.actors.identity import IN_PERSON
from posthouse.actors.tasks.access import has_left_behind
from posthouse.actors.tasks.inbox.views import Viewer
from posthouse.storage.reader import Db
from posthouse.storage.tasks import task_lists, waits
from posthouse.storage.tasks.task_lists import TaskListFilter
from posthouse.storage.tasks.waits import OLDEST, Position, Wait
from posthouse.wire.codec import Shape
from posthouse.wire.identity.principals import Principal
from posthouse.wire.paging import NEWEST, cursor_at, cut_page, read_number, read_time_and_number
from posthouse.wire.tasks.inbox import Board, TaskList


class ListQuery(Shape):
    limit: Annotated[int, Meta(ge=1, le=500)] = 200
    cursor: str = ""

    @property
    def position(self) -> Position | None:
        return read_time_and_number(self.cursor) if self.cursor else None


def tasks_page(db: Db, caller: Principal, wanted: TaskListFilter, paging: ListQuery) -> TaskList:
    before = read_number(paging.cursor) if paging.cursor else NEWEST
    rows, next_before = task_lists.page(db, wanted, before, paging.limit)
    rows = [row for row in rows if not has_left_behind(db, caller, row)]
    return TaskList(list(map(Viewer(db, caller).task, rows)), cursor_at(next_before) if next_before else None)


def inbox_page(db: Db, caller: Principal, paging: ListQuery) -> TaskList:
    page, cursor = cut_page(_for_caller(db, caller, paging), paging.limit, lambda wait: wait.position)
    return TaskList(list(map(Viewer(db, caller).waiting_task, page)), cursor)


def board_page(db: Db, caller: Principal, paging: ListQuery, mine: bool) -> Board:
    assert caller.workspace_id is not None
    if mine:
        found = _for_caller(db, caller, paging)
    else:
        found = waits.in_workspace(db, caller.workspace_id, paging.limit + 1, paging.position or OLDEST)
    viewer, (page, cursor) = Viewer(db, caller), cut_page(found, paging.limit, lambda wait: wait.position)
    return Board(list(map(viewer.wait, page)), viewer.policy(), cursor)


def _for_caller(db: Db, caller: Principal, paging: ListQuery) -> list[Wait]:
    assert caller.person_id is not None
    assert caller.address_id is not None
    only_in = None if IN_PERSON.admits(caller) else (caller.workspace_id, caller.address_id)
    return waits.for_person(db, caller.person_id, paging.limit + 1, paging.position or OLDEST, only_in)
