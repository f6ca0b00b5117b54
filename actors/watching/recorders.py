"""What tasks, workers and the directory write in the activity log."""

import msgspec

from posthouse.actors.access.watching import Side, sides
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.observers import DirectoryObserver
from posthouse.actors.mailbox.messages import Presence
from posthouse.actors.mailbox.observers import PresenceObserver
from posthouse.actors.tasks.messages import Call
from posthouse.actors.tasks.observers import Alert, TaskObserver
from posthouse.actors.tasks.task import Notice, Task
from posthouse.actors.watching.log import ActivityLog
from posthouse.actors.watching.reported import Details, is_answer, reported_as, reported_in
from posthouse.actors.watching.texts import clip, redact, summary_of
from posthouse.runtime.change import Change
from posthouse.storage import addresses
from posthouse.storage.activity import Happening
from posthouse.storage.addresses import Address
from posthouse.storage.waits import Wait
from posthouse.wire.a2a.metadata import ANSWERED_BY, read_tags
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import ACTIVE, INTERRUPTED, State
from posthouse.wire.a2a.types import ArtifactUpdate, Message, SendRequest, text_of
from posthouse.wire.codec import decode, encode
from posthouse.wire.credits.spending import Stage
from posthouse.wire.questions import NODE, OUTSIDE
from posthouse.wire.watching import Kind

# Some agents stream tokens as status messages, or as whole artifacts. Past a burst, one of those a second is logged.
PROGRESS_BURST = 20
PROGRESS_EVERY_MS = 1000


class Trail(msgspec.Struct):
    """What the recorder keeps about a task while its actor is in memory."""

    sides: list[Side]
    recipient: Address
    # Whether the summaries since the last delivery are known to hold all of the task's output.
    output_is_logged: bool = False
    progress_spent_until_ms: int = 0
    announced_in: Change | None = None

    def admits_progress(self, now_ms: int) -> bool:
        spent_until_ms = max(self.progress_spent_until_ms, now_ms) + PROGRESS_EVERY_MS
        if spent_until_ms > now_ms + PROGRESS_BURST * PROGRESS_EVERY_MS:
            return False
        self.progress_spent_until_ms = spent_until_ms
        return True


def trail_of(task: Task) -> Trail:
    return Trail(sides(task.services.db, task.row), task.services.book.get(task.row.address_id))


class PresenceRecorder(PresenceObserver):
    def __init__(self, log: ActivityLog, book: AddressBook) -> None:
        self._log, self._book = log, book
        self._connected: set[str] = set()

    def is_online(self, address: Address) -> bool:
        return address.id in self._connected or address.needs_no_tunnel

    def presence_changed(self, address: Address, before: Presence, now: Presence, change: Change) -> None:
        (self._connected.add if now.sessions else self._connected.discard)(address.id)
        summary = f"@{address.handle} is {'online' if now.sessions else 'offline'}"
        data = {"online": now.sessions > 0, "sessions": now.sessions, "capacity": now.capacity}
        workspace_ids = self._book.workspaces_of(address)
        self._log.record(change, workspace_ids, Kind.PRESENCE, summary, recipient=address.handle, data=data)


class AddressRecorder(DirectoryObserver):
    def __init__(self, log: ActivityLog, book: AddressBook) -> None:
        self._log, self._book = log, book

    def address_created(self, address: Address, change: Change) -> None:
        self._record(address, "created", change)

    def address_deleted(self, address: Address, change: Change) -> None:
        self._record(address, "deleted", change)

    def owner_changed(self, address: Address, change: Change) -> None:
        self._record(address, "handed over", change)

    def _record(self, address: Address, what: str, change: Change) -> None:
        summary, workspace_ids = f"@{address.handle} was {what}", self._book.workspaces_of(address)
        self._log.record(change, workspace_ids, Kind.ADDRESS, summary, recipient=address.handle, data={"change": what})


class TaskRecorder(TaskObserver):
    def __init__(self, log: ActivityLog, presence: PresenceRecorder) -> None:
        self._log, self._presence = log, presence

    def received(self, task: Task, call: Call, request: SendRequest, change: Change) -> None:
        row, trail, message = task.row, task.memo(trail_of), request.message
        opens = row.last_seq == 1
        said = Happening(Kind.TASK if opens else Kind.MESSAGE, state=row.state if opens else None)
        if row.state is not State.AUTH_REQUIRED:  # The answer to that may be the credential itself.
            _quote(said, message, row.last_seq)
        said.author = _answerer(message) or row.sender_handle or OUTSIDE
        if message.metadata and (tags := read_tags(message.metadata)):
            said.data = encode(Details({name: redact(value) for name, value in tags.items()}))
        self._log.append(change, trail.sides, row.number, said)
        if opens and not self._presence.is_online(trail.recipient):
            queued = Happening(Kind.QUEUED, f"@{trail.recipient.handle} is offline")
            self._log.append(change, trail.sides, row.number, queued)

    def delivered(self, task: Task, change: Change) -> None:
        row, trail = task.row, task.memo(trail_of)
        trail.output_is_logged = True
        data = encode({"attempt": row.deliveries}) if row.deliveries > 1 else None
        self._log.append(change, trail.sides, row.number, Happening(Kind.DELIVERED, data=data))

    def moved(self, task: Task, before: State, message: Message | None, metadata: Metadata, change: Change) -> None:
        row, trail = task.row, task.memo(trail_of)
        state = row.state
        if message is not None and state not in INTERRUPTED and (reported := reported_in(message.parts)):
            self._log.append(change, trail.sides, row.number, reported)
            if state in ACTIVE or not text_of(message.parts):  # Last words are kept.
                message = None
        is_progress = state is before and state in ACTIVE
        if is_progress and (message is None or not trail.admits_progress(change.now_ms)):
            return
        status = Happening(Kind.MESSAGE if is_progress else Kind.STATUS, state=state)
        if task.wait is not None and (row.to_person or task.wait.asker == NODE):
            status.summary = clip(task.wait.question.text)
        elif row.payment is Stage.WAITING:
            status.summary = text_of(message.parts) if message else ""
        elif state is State.AUTH_REQUIRED:
            status.summary = "Needs a credential"  # The challenge's link works for whoever has it.
        elif message is not None:
            _quote(status, message, row.last_seq)
            status.author = NODE if isinstance(message, Notice) else _answerer(message) or trail.recipient.handle
        if task.wait is not None:
            status.kind, status.data = Kind.INPUT, encode(Details(waiting_on=task.wait.who))
        if state not in ACTIVE and not trail.output_is_logged and row.attempt:
            status.output_after = row.lease_seq
        self._log.append(change, trail.sides, row.number, status)

    def produced(self, task: Task, update: ArtifactUpdate, change: Change) -> None:
        trail, artifact = task.memo(trail_of), update.artifact
        happening = None
        if not update.append:
            if task.row.to_person:
                return  # Their answer is also the last status message.
            happening = reported_as(artifact)
            if happening is None and trail.admits_progress(change.now_ms):
                summary, says_more = summary_of(artifact.parts)
                author = trail.recipient.handle if is_answer(artifact) else None
                happening = Happening(Kind.ARTIFACT, summary, author=author)
                trail.output_is_logged &= not says_more
        if happening is not None:
            self._log.append(change, trail.sides, task.row.number, happening)
            return
        trail.output_is_logged = False
        if trail.announced_in is not change:
            trail.announced_in = change
            change.after(self._log.announce, trail.sides, task.row.number)

    def alert(self, task: Task, wait: Wait, person_id: str, why: Alert, change: Change) -> None:
        if why is Alert.ASKED:
            return
        handle = addresses.of_person(task.services.db, person_id).handle
        if why is Alert.HANDED_OVER:
            data = encode(Details(waiting_on=wait.who))
            happening = Happening(Kind.INPUT, f"Handed over to @{handle}", data=data)
        elif why is Alert.ESCALATED:
            happening = Happening(Kind.ESCALATION, f"Escalated to @{handle}")
        else:
            happening = Happening(Kind.REMINDER, f"Reminded @{handle}")
        self._log.append(change, task.memo(trail_of).sides, task.row.number, happening)


def _quote(happening: Happening, message: Message, event: int) -> None:
    happening.summary, says_more = summary_of(message.parts)
    happening.event = event if says_more else None


def _answerer(message: Message) -> str | None:
    return decode(message.metadata[ANSWERED_BY], str) if ANSWERED_BY in message.metadata else None
