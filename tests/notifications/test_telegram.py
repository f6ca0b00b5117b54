import random
from dataclasses import dataclass

import msgspec
import pytest

from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.notifications.notifier import Notifier
from posthouse.actors.notifications.preferences import SilenceDisabledPeople
from posthouse.actors.notifications.telegram.chats import MILESTONES_PER_MINUTE
from posthouse.wire.a2a.metadata import APPROVAL, QUESTIONS, REPORT
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Author, Event, Message, Part, Status, StatusUpdate
from posthouse.wire.codec import encode
from posthouse.wire.notifications.notices import Level, Notice, NoticeChoice, NoticeQuestion
from tests.support.inbox import form
from tests.support.node import bearer, eventually
from tests.support.notices import InHandler, notify, stored_bytes, with_time
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK
from tests.support.telegram import ALICE, STRANGER, TOKEN, Refused, start_bot_api
from tests.tasks.inbox.test_forms import OK_AND_WIPE, WIPE

SETTINGS = "/api/settings/telegram"


@dataclass
class Scene:
    node: object
    bot: object
    alice: object
    browser: object
    agent: object

    async def connect(self):
        return (await self.browser.put(SETTINGS, json={"token": f" {TOKEN}\n"})).raise_for_status().json()

    async def settings(self):
        return (await self.browser.get(SETTINGS)).json()

    async def shown(self, words):
        return (await with_time(self.node, lambda: self.bot.showing(words)))[-1]

    async def offers(self, sent, label):
        await with_time(self.node, lambda: label in sent.buttons)

    async def post(self, sender, path, **body):
        return (await self.node.http.post(path, json=body, headers=bearer(sender.token))).raise_for_status().json()

    async def ask(self, text, **metadata):
        """The agent asks alice. Returns the task's id and the bot's message."""
        sent = await self.post(self.agent, "/api/send", to="alice", text=text, metadata=metadata)
        return sent["result"]["task"]["id"], await self.shown(text)

    async def status(self, task_id):
        task = (await self.node.http.get(f"/api/tasks/{task_id}", headers=bearer(self.alice.token))).json()
        return task["task"]["status"]


@pytest.fixture
async def unpaired(nursery, start_node):
    bot = await start_bot_api(nursery)
    node = await start_node(bot.settings, LOOPBACK)
    alice = await node.add_person("alice")
    yield Scene(node, bot, alice, await node.sign_in(alice), await node.add_agent(alice, "buyer"))
    assert bot.refusals == []


@pytest.fixture
async def scene(unpaired):
    await unpaired.bot.write(f"/start {(await unpaired.connect())['pairing']['code']}")
    await unpaired.shown("Paired")
    return unpaired


async def test_telegram_is_off_until_the_operator_switches_it_on(node, owner):
    browser = await node.sign_in(owner)
    response = await browser.put(SETTINGS, json={"token": TOKEN})
    assert response.status_code == 503 and "--telegram" in response.text
    assert (await browser.get(SETTINGS)).json()["available"] is False
    assert (await node.http.get(SETTINGS, headers=bearer(owner.token))).status_code == 403


async def test_a_token_is_checked_sealed_and_one_persons(unpaired, caplog):
    for token in ("", "123/../x:y", "123456:unknown"):
        assert (await unpaired.browser.put(SETTINGS, json={"token": token})).status_code == 400
    connected = await unpaired.connect()
    assert connected["pairing"]["url"] == f"https://t.me/post_bot?start={connected['pairing']['code']}"
    everything = f"{connected} {await unpaired.settings()} {caplog.text}".encode() + stored_bytes(unpaired.node)
    assert TOKEN.partition(":")[2].encode() not in everything
    bob = await unpaired.node.sign_in(await unpaired.node.add_person("bob"))
    assert (await bob.put(SETTINGS, json={"token": TOKEN})).status_code == 409
    assert (await unpaired.browser.delete(SETTINGS)).status_code == 204
    assert (await bob.put(SETTINGS, json={"token": TOKEN})).status_code == 200


async def test_a_pairing_code_expires_dies_of_guesses_and_works_once_in_private(unpaired):
    bot = unpaired.bot

    async def new_code():
        return (await unpaired.browser.post(f"{SETTINGS}/pair", json={})).json()["code"]

    code = (await unpaired.connect())["pairing"]["code"]
    for guess in (*"abcde", code):
        await bot.write(f"/start {guess}")
    code = await new_code()
    unpaired.node.clock.skip(601)
    await bot.write(f"/start {code}")
    code = await new_code()
    await bot.write(f"/start {code}", chat_type="group")
    assert not (await unpaired.settings())["paired"]

    await bot.write(f"/start {code}")
    await bot.write(f"/start {code}", user=STRANGER)
    await bot.write("/runs", user=STRANGER)
    assert (await unpaired.settings())["pairedWith"] == f"User {ALICE}"
    assert (await unpaired.browser.post(f"{SETTINGS}/test", json={})).json()["delivered"]
    assert {sent.chat_id for sent in bot.sent} == {ALICE}


async def test_approving_asks_twice_and_survives_a_restart(scene):
    task_id, card = await scene.ask("Pay <b>200</b> & more?", **{APPROVAL: True})
    approve = card.buttons["Approve"]
    assert task_id not in approve
    assert "not yours" in await scene.bot.press(card, "Reject", user=STRANGER)
    await scene.bot.write("approve", reply_to=card)
    await scene.bot.press(card, approve)
    assert "already used" in await scene.bot.press(card, approve)
    await scene.offers(card, "Yes, approve")
    withdrawn = card.buttons["Yes, approve"]
    await scene.bot.press(card, "Back")
    await scene.offers(card, "Approve")
    await scene.bot.press(card, "Approve")
    assert "already used" in await scene.bot.press(card, withdrawn)
    await scene.offers(card, "Yes, approve")
    assert (await scene.status(task_id))["state"] == "TASK_STATE_INPUT_REQUIRED"

    await scene.node.restart()
    confirm = card.buttons["Yes, approve"]
    assert await scene.bot.press(card, confirm) == "Approved."
    assert "no longer waits" in await scene.bot.press(card, confirm)
    assert (await scene.status(task_id))["state"] == "TASK_STATE_COMPLETED"
    await with_time(scene.node, lambda: not card.buttons)
    assert "http" not in card.text


async def test_rejecting_takes_one_press(scene):
    task_id, card = await scene.ask("Pay?", **{APPROVAL: True})
    assert await scene.bot.press(card, "Reject") == "Rejected."
    assert (await scene.status(task_id))["state"] == "TASK_STATE_REJECTED"


async def test_choices_are_ticked_and_then_sent(scene):
    questions = [
        {"question": "Size", "options": ["S", "M"]},
        {"question": "Colours", "options": ["Red", "Green", "Blue"], "multiSelect": True},
    ]
    task_id, card = await scene.ask("Which hoodie?", **{QUESTIONS: questions})
    for label in ("1. S", "1. M"):
        await scene.bot.press(card, label)
    assert "Pick an option" in await scene.bot.press(card, "Send answers")
    for label in ("2. Red", "2. Blue"):
        await scene.bot.press(card, label)
    await scene.offers(card, "✓ 2. Blue")
    await scene.bot.press(card, "Send answers")
    assert (await scene.status(task_id))["message"]["parts"][0]["text"] == "Size: M\nColours: Red, Blue"


async def test_a_reply_answers_its_own_question_and_other_text_answers_none(scene):
    first_id, first = await scene.ask("Which folder?")
    second_id, _ = await scene.ask("Which file?")
    await scene.bot.write("any")
    await scene.bot.write("theirs", user=STRANGER, reply_to=first)
    await scene.bot.write("/srv", reply_to=first)
    assert (await scene.status(first_id))["message"]["parts"] == [{"text": "/srv"}]
    assert (await scene.status(second_id))["state"] == "TASK_STATE_INPUT_REQUIRED"


async def test_buttons_vanish_when_the_task_is_answered_elsewhere(scene):
    task_id, card = await scene.ask("Pay?", **{APPROVAL: True})
    reject = card.buttons["Reject"]
    await scene.post(scene.alice, f"/api/tasks/{task_id}/answer", decision="approve")
    await with_time(scene.node, lambda: not card.buttons)
    assert "no longer waits" in await scene.bot.press(card, reject)
    assert (await scene.status(task_id))["state"] == "TASK_STATE_COMPLETED"


async def test_an_answer_to_a_reminder_closes_the_first_message_too(scene):
    task_id, first = await scene.ask("Pay?", **{APPROVAL: True})
    await scene.post(scene.alice, f"/api/waiting/{task_id}/remind")
    reminder = await scene.shown("Reminder")
    assert await scene.bot.press(reminder, "Reject") == "Rejected."
    await with_time(scene.node, lambda: not (first.buttons or reminder.buttons))
    await eventually(lambda: not scene.node.db.value("SELECT count(*) FROM telegram_cards"))


async def test_a_disabled_person_loses_their_bot(scene):
    def disable(change):
        scene.node.wiring.get(SilenceDisabledPeople).person_disabled(scene.alice.id, "usr_other", change)

    async def is_gone():
        return not (await scene.settings())["connected"]

    await scene.node.system.ask(DIRECTORY, InHandler(disable))
    await eventually(is_gone)
    assert not scene.node.wiring.get(Notifier).reaches(scene.alice.id)


async def test_a_flood_error_is_waited_out(scene):
    scene.bot.failures += [Refused(429, "Too Many Requests: retry after 900", retry_after=900)]
    started_ms = scene.node.clock.now_ms()
    await notify(scene.node, scene.alice, Notice("Low balance"))
    await with_time(scene.node, lambda: not scene.bot.failures)
    await with_time(scene.node, lambda: scene.bot.showing("Low balance"), step_s=30)
    assert scene.node.clock.now_ms() - started_ms >= 900_000


async def test_a_revoked_token_is_reported_and_a_new_one_keeps_the_pairing(scene):
    scene.bot.token = "123456:new"
    await scene.node.restart()
    scene.browser = await scene.node.sign_in(scene.alice)

    async def problem():
        return (await scene.settings())["problem"]

    assert "Unauthorized" in await eventually(problem)
    await notify(scene.node, scene.alice, Notice("Meanwhile"))
    assert (await scene.browser.put(SETTINGS, json={"token": "123456:new"})).json()["paired"]
    await scene.shown("Meanwhile")


async def test_any_notice_fits_telegrams_limits(scene):
    chance = random.Random(5)

    def words():
        return "".join(chance.choices("<>&\"'😀é a\n", k=chance.choice([0, 3, 5000])))

    for number in range(8):
        choices = [NoticeChoice(words(), [words() for _ in range(chance.choice([1, 40]))]) for _ in range(number % 5)]
        question = NoticeQuestion("task", str(number), choices=choices)
        await notify(
            scene.node, scene.alice, Notice(f"#{number} {words()}", words(), "https://a.example/?a&b", "", question)
        )
    await scene.shown("#7")
    assert len(scene.bot.showing("https://a.example/?a&b")) == 8


async def test_commands_read_and_mute(scene):
    await scene.ask("Which <folder>?")
    for command, expected in [
        ("/waiting", "ago: Which <folder>?"),
        ("/runs@post_bot", "waiting, @alice: Which <folder>?"),
        ("/mute soon", "Say for how long"),
        ("/Mute 2 h", "Muted for 2h."),
        ("/status", "Waiting for you: 1\nLevel: milestones\nMuted for another"),
    ]:
        await scene.bot.write(command)
        await scene.shown(expected)
    await notify(scene.node, scene.alice, Notice("A milestone", level=Level.MILESTONES))
    assert (await scene.ask("Quietly?"))[1].silent
    await scene.bot.write("/unmute")
    assert not (await scene.ask("Loudly?"))[1].silent
    assert not scene.bot.showing("A milestone")


async def test_whoever_started_a_run_hears_each_notice_once_and_the_end(scene):
    puppet = Puppet()
    await scene.node.connect(scene.agent, puppet)
    await scene.post(scene.alice, "/api/send", to="buyer", text="Order hoodies")
    turn = await puppet.next()

    def parts(data):
        return [Part(data=msgspec.Raw(encode(data)))]

    for data in ({"usage": {"cost": {"amount": "1.5", "currency": "EUR"}}}, 7, {REPORT: {"notice": "Started"}}):
        message = Message("progress", Author.AGENT, parts(data))
        await turn.emit(Event(status_update=StatusUpdate(Status(State.WORKING, message))))
    for headline in ("Ordering", "Ordered"):
        artifact = Artifact("report", parts({REPORT: {"notice": "Stock is low", "headline": headline}}))
        await turn.emit(Event(artifact_update=ArtifactUpdate(artifact)))
    await turn.finish(text="200 are on their way")
    card = await scene.shown("Your run with @buyer finished")
    assert "1.5 EUR" in card.text and card.text.endswith("Order hoodies\nOrdered\n200 are on their way")
    assert [sent.text.splitlines()[1] for sent in scene.bot.showing("@buyer reports")] == ["Started", "Stock is low"]


async def test_milestones_follow_the_level_and_are_bounded(scene):
    await scene.browser.put(f"{SETTINGS}/level", json={"level": "questions"})
    await notify(scene.node, scene.alice, Notice("Unwanted", level=Level.MILESTONES))
    await scene.browser.put(f"{SETTINGS}/level", json={"level": "milestones"})
    for _ in range(3 * MILESTONES_PER_MINUTE):
        await notify(scene.node, scene.alice, Notice("Wanted", level=Level.MILESTONES))
    await notify(scene.node, scene.alice, Notice("Last"))
    await with_time(scene.node, lambda: scene.bot.showing("Last"), step_s=2)
    assert MILESTONES_PER_MINUTE <= len(scene.bot.showing("Wanted")) < 3 * MILESTONES_PER_MINUTE
    assert not scene.bot.showing("Unwanted")


async def test_only_an_approval_that_is_shown_whole_gets_buttons(scene):
    agent = scene.node.caller(scene.agent, scene.alice)
    await agent.send(parts=form(WIPE, "Clean up?"), metadata={APPROVAL: True})
    await agent.send(f"Read on. {'x' * 2000} And wipe it all?", metadata={APPROVAL: True})
    await agent.send(parts=form(OK_AND_WIPE, "Deploy?"))
    await scene.offers(await scene.shown("Approving says yes to “ok”"), "Approve")
    assert not (await scene.shown("Clean up?")).buttons and not (await scene.shown("Read on.")).buttons
