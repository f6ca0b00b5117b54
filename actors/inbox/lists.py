"""Pages of tasks and of waits. Each runs on a reader's thread."""

from typing import Annotated

from msgspec import Meta

from posthouse.actors.access.rules import IN_PERSON
from posthouse.actors.access.tasks import has_left_behind
from posthouse.actors.inbox.views import Viewer
from posthouse.actors.tasks.operations import read_position
from posthouse.storage import task_lists, waits
from posthouse.storage.reader import Db
from posthouse.storage.task_lists import NEWEST, Wanted
from posthouse.storage.waits import OLDEST, Position, Wait
from posthouse.wire.codec import Shape
from posthouse.wire.identity import Principal
from posthouse.wire.inbox import Board, TaskList


class Paging(Shape):
    limit: Annotated[int, Meta(ge=1, le=500)] = 200
    cursor: str = ""

    @property
    def position(self) -> Position | None:
        return read_position(self.cursor, "cursor") if self.cursor else None


def tasks_page(db: Db, caller: Principal, wanted: Wanted, paging: Paging) -> TaskList:
    before = paging.position[1] if paging.position else NEWEST
    rows, next_before = task_lists.page(db, wanted, before, paging.limit)
    rows = [row for row in rows if not has_left_behind(db, caller, row)]
    return TaskList(list(map(Viewer(db, caller).task, rows)), f"0-{next_before}" if next_before else None)


def inbox(db: Db, caller: Principal, paging: Paging) -> TaskList:
    page, cursor = _cut(_for_caller(db, caller, paging), paging)
    return TaskList(list(map(Viewer(db, caller).waiting_task, page)), cursor)


def board(db: Db, caller: Principal, paging: Paging, mine: bool) -> Board:
    assert caller.workspace_id is not None
    if mine:
        found = _for_caller(db, caller, paging)
    else:
        found = waits.in_workspace(db, caller.workspace_id, paging.limit + 1, paging.position or OLDEST)
    viewer, (page, cursor) = Viewer(db, caller), _cut(found, paging)
    return Board(list(map(viewer.wait, page)), viewer.policy(), cursor)


def _for_caller(db: Db, caller: Principal, paging: Paging) -> list[Wait]:
    assert caller.person_id is not None
    assert caller.address_id is not None
    only_in = None if IN_PERSON.admits(caller) else (caller.workspace_id, caller.address_id)
    return waits.for_person(db, caller.person_id, paging.limit + 1, paging.position or OLDEST, only_in)


def _cut(found: list[Wait], paging: Paging) -> tuple[list[Wait], str | None]:
    page = found[: paging.limit]
    return page, f"{page[-1].since_ms}-{page[-1].task}" if len(found) > len(page) else None
