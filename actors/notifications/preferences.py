"""The actor that owns a person's choice of email and Slack."""

from posthouse.actors.delivery import Deliveries
from posthouse.actors.identity import DirectoryObserver
from posthouse.actors.notifications.slack import SlackCourier, slack_endpoint
from posthouse.actors.notifications.telegram.messages import DisconnectBot
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.notifications import notifications


class Preferences(Actor):
    kind = "preferences"

    def __init__(self, key: str, deliveries: Deliveries) -> None:
        super().__init__(key)
        self.deliveries = deliveries


class SetChannels(ActorMessage[None]):
    """None leaves a channel as it is. An empty webhook removes it."""

    email: bool | None
    slack_webhook: str | None


@handler
def set_channels(preferences: Preferences, message: SetChannels, change: Change) -> None:
    if message.email is not None:
        change.write(notifications.set_email(preferences.key, message.email))
    if message.slack_webhook:
        preferences.deliveries.save_endpoint(
            change, slack_endpoint(preferences.key), SlackCourier, message.slack_webhook
        )
    elif message.slack_webhook is not None:
        preferences.deliveries.remove(change, slack_endpoint(preferences.key))


class SilenceDisabledPeople(DirectoryObserver):
    def person_disabled(self, person_id: str, successor_id: str, change: Change) -> None:
        change.send(person_id, SetChannels(email=False, slack_webhook=""))
        change.send(person_id, DisconnectBot())
