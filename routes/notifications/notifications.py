"""How a person hears from the node: email and Slack."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from posthouse.actors.delivery import Deliveries
from posthouse.actors.identity import SESSION
from posthouse.actors.notifications import (
    SetChannels,
    SlackCourier,
    SlackSettings,
    TestMessage,
    TestMessages,
    slack_endpoint,
)
from posthouse.providers.mail import Smtp
from posthouse.providers.outbound import Outbound
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity.people import PEOPLE
from posthouse.storage.notifications import notifications
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.principals import Principal

routes = Routes(API, tag="api.notifications")


class ChannelsView(Shape):
    email: bool
    # Why no mail can go out, whatever `email` says.
    email_problem: str | None
    # Masked, since whoever has the URL can post with it.
    slack_webhook: str | None
    slack_problem: str | None


class ChannelViews:
    def __init__(self, db: Reader, deliveries: Deliveries, smtp: Smtp, slack: SlackSettings) -> None:
        self._db, self._deliveries, self._smtp, self._slack = db, deliveries, smtp, slack

    def of(self, person_id: str) -> ChannelsView:
        view = ChannelsView(notifications.wants_email(self._db, person_id), None, None, None)
        person = PEOPLE.get(self._db, person_id)
        if not self._smtp.smtp_host:
            view.email_problem = "this node has no SMTP server (--smtp-host)"
        elif person is None or not person.verified:
            view.email_problem = "your email address is not verified"
        if endpoint := self._deliveries.endpoint(slack_endpoint(person_id)):
            view.slack_webhook = f"{self._slack.prefix}…{self._deliveries.target(endpoint, SlackCourier)[-4:]}"
            view.slack_problem = endpoint.disabled
        return view


@routes.get("/api/settings/notifications", allow=SESSION)
async def get_channels(caller: Principal, views: ChannelViews) -> ChannelsView:
    """Whether you get email, and your Slack webhook."""
    assert caller.person_id is not None
    return views.of(caller.person_id)


class ChannelChanges(Shape):
    email: bool | UnsetType = UNSET
    slack_webhook: Annotated[str, Meta(max_length=2048)] | UnsetType | None = UNSET


@routes.put("/api/settings/notifications", allow=SESSION)
async def set_channels(
    body: ChannelChanges,
    caller: Principal,
    system: ActorSystem,
    views: ChannelViews,
    slack: SlackSettings,
    outbound: Outbound,
) -> ChannelsView:
    """What is left out stays as it is, and so does a webhook that is sent back masked. An empty one is removed."""
    assert caller.person_id is not None
    webhook = None if body.slack_webhook is UNSET else (body.slack_webhook or "").strip()
    if webhook == views.of(caller.person_id).slack_webhook:
        webhook = None
    elif webhook:
        if not webhook.lower().startswith(slack.prefix.lower()) or not webhook.isascii() or len(webhook.split()) > 1:
            raise Invalid(f"`slackWebhook` must be a URL that starts with {slack.prefix}")
        webhook = outbound.check_url(webhook, "slackWebhook")
    await system.ask(caller.person_id, SetChannels(None if body.email is UNSET else body.email, webhook))
    return views.of(caller.person_id)


class TrialList(Shape):
    results: list[TestMessage]


@routes.post("/api/settings/notifications/test", allow=SESSION)
async def try_channels(caller: Principal, trials: TestMessages) -> TrialList:
    """Sends a test by email and to Slack, and says how each went."""
    assert caller.person_id is not None
    return TrialList(await trials.email_and_slack(caller.person_id))
