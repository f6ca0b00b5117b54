"""The actor that follows one workspace's activity log, and folds it into runs, conversations and the search index.

It folds when enough entries have gathered, or when somebody is about to read. So a task's commits touch none of these
tables, and a plain task's five entries become one write of each.
"""

from posthouse.actors.activity.fold import Fold
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.activity import activity, runs
from posthouse.storage.activity.activity import Span
from posthouse.storage.reader import Reader

ENTRIES_A_FOLD = 400
# Keeps one turn to a few milliseconds.
MAX_ENTRIES_A_FOLD = 600


class RunIndexer(Actor):
    kind = "run-indexer"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self.db = db
        self.seq = runs.position(db, key)
        self.has_folded = False

    def end_batch(self, change: Change) -> None:
        self.has_folded = False


class CatchUp(ActorMessage[int]):
    """Replies with the last entry that is folded."""


@handler
def catch_up(indexer: RunIndexer, message: CatchUp, change: Change) -> int:
    last_seq = activity.last_seq(indexer.db, indexer.key)
    if indexer.has_folded or indexer.seq >= last_seq:  # A second fold would not see the first one's rows.
        return indexer.seq
    until = min(last_seq, activity.next_seq(indexer.db, indexer.key, indexer.seq) + MAX_ENTRIES_A_FOLD - 1)
    entries = activity.to_fold(indexer.db, Span(indexer.key, indexer.seq, until + 1))
    fold = Fold(indexer.db, indexer.key, entries)
    for entry in entries:
        fold.take(entry)
        if fold.is_full:
            until = entry.seq
            break
    indexer.seq, indexer.has_folded = until, True
    change.write(*fold.writes(), runs.advance(indexer.key, until))
    if until < last_seq:
        change.tell(indexer.key, CatchUp())
    return until


class ArchiveRun(ActorMessage[None]):
    run: int
    archived: bool


@handler
def archive_run(indexer: RunIndexer, message: ArchiveRun, change: Change) -> None:
    change.write(runs.set_archived(message.run, message.archived))
