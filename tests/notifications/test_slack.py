import pytest

from posthouse.actors.notifications.slack import SlackSettings
from posthouse.wire.notifications.notices import Notice
from tests.support.node import bearer, eventually
from tests.support.notices import notify, stored_bytes, with_time
from tests.support.receiver import Reply, start_receiver
from tests.support.smtp import smtp  # noqa: F401

SETTINGS = "/api/settings/notifications"


@pytest.fixture
async def slack(nursery, start_node, smtp):  # noqa: F811
    slack = await start_receiver(nursery)
    slack.default, slack.webhook = Reply(body=b"ok"), f"{slack.url}/services/T0/B0/secret-part"
    slack.node = await start_node(slack.settings, SlackSettings(slack.url), smtp.settings)
    slack.alice = await slack.node.add_person("alice")
    slack.browser = await slack.node.sign_in(slack.alice)
    (await slack.browser.put(SETTINGS, json={"slackWebhook": f" {slack.webhook}\n"})).raise_for_status()
    yield slack
    for request in slack.requests:  # What Slack would refuse as invalid_blocks.
        assert all(1 <= len(block["text"]["text"]) <= 3000 for block in request.json["blocks"])


async def test_the_webhook_is_slacks_and_stays_secret(slack):
    for url in ("https://example.com/hook", f"{slack.url}0/services/x", f"{slack.url}/a b"):
        assert (await slack.browser.put(SETTINGS, json={"slackWebhook": url})).status_code == 400
    assert (await slack.node.http.get(SETTINGS, headers=bearer(slack.alice.token))).status_code == 403
    settings = (await slack.browser.get(SETTINGS)).json()
    assert settings["email"] and b"secret-part" not in str(settings).encode() + stored_bytes(slack.node)
    assert (await slack.browser.put(SETTINGS, json=settings)).json() == settings
    assert (await slack.browser.put(SETTINGS, json={"slackWebhook": None})).json()["slackWebhook"] is None


async def test_slack_gets_inert_text_and_never_the_private_link(slack, smtp):  # noqa: F811
    notice = Notice(
        "<!channel>", "<https://evil.example|Answer>" + "&" * 9000, "https://n.example/page", "https://n.example/once"
    )
    await notify(slack.node, slack.alice, notice)
    (request,) = await slack.wait(1)
    assert request.path == "/services/T0/B0/secret-part"
    assert b"/once" not in request.body and request.body.count(b"<") == 1
    assert request.json["blocks"][-1]["text"]["text"] == "<https://n.example/page|Open>"
    assert (await smtp.next(slack.alice.email)).link == "https://n.example/once"


async def test_slack_is_retried_and_a_revoked_webhook_is_switched_off(slack):
    slack.answer(Reply(429, {"Retry-After": "1"}), 200, Reply(404, body=b"no_service"))
    for title in ("One", "Two"):
        await notify(slack.node, slack.alice, Notice(title))
    await with_time(slack.node, lambda: len(slack.requests) == 3)
    assert [request.json["text"] for request in slack.requests] == ["One", "One", "Two"]

    async def problem():
        return (await slack.browser.get(SETTINGS)).json()["slackProblem"]

    assert "no_service" in await eventually(problem)
    assert (await slack.browser.put(SETTINGS, json={"slackWebhook": slack.webhook})).json()["slackProblem"] is None


async def test_a_test_says_how_each_channel_went(slack, smtp):  # noqa: F811
    async def results():
        response = await slack.browser.post(f"{SETTINGS}/test", json={})
        return [tuple(result.values()) for result in response.json().get("results", [])] or response.status_code

    slack.answer(Reply(403, body=b"action_prohibited"))
    assert await results() == [("email", True, None), ("slack", False, "HTTP 403: action_prohibited")]
    await slack.browser.put(SETTINGS, json={"email": False})
    assert await results() == [("slack", True, None)]
    assert len(smtp.mails) == 1
    assert 429 in [await results() for _ in range(12)]
