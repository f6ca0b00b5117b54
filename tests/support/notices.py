"""Plays a subject that tells people things."""

from posthouse.actors.delivery.mail import Emails
from posthouse.actors.identity.directory import DIRECTORY, Directory
from posthouse.actors.notifications.notifier import Notifier
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from tests.support.node import eventually


class InHandler(ActorMessage[None]):
    function: object


@handler
def in_handler(directory: Directory, message: InHandler, change: Change) -> None:
    message.function(change)


async def notify(node, person, notice):
    notifier = node.wiring.get(Notifier)
    await node.system.ask(DIRECTORY, InHandler(lambda change: notifier.notify(change, person.id, notice)))


async def send_email(node, *mail):
    emails = node.wiring.get(Emails)
    await node.system.ask(DIRECTORY, InHandler(lambda change: emails.send(change, *mail)))


async def with_time(node, condition, step_s=0.5):
    """Waits for `condition` while the node's clock runs fast, past pacing and retries."""
    return await eventually(lambda: condition() or node.clock.skip(step_s))


def stored_bytes(node):
    return b"".join(path.read_bytes() for path in node.folder.iterdir() if path.is_file())
