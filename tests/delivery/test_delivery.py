"""The engine, driven as a subject drives it: from a handler, with a courier of its own."""

from collections.abc import Callable
from datetime import datetime
from email.utils import formatdate

import msgspec
import pytest

from posthouse.actors.assembly import PLUGINS
from posthouse.actors.delivery.couriers import Courier, Poster
from posthouse.actors.delivery.deliveries import Deliveries
from posthouse.actors.delivery.pausing import DeliverySwitch
from posthouse.providers.outbound import retry_after_s
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.wire.delivery import PageQuery
from posthouse.wire.errors import Conflict, Invalid, NotFound
from tests.support.node import eventually
from tests.support.receiver import LOOPBACK, Reply, start_receiver


class PlainCourier(Courier[str]):
    kind, target_type, retry_delays_s = "test-plain", str, (1000, 3000)

    def __init__(self, poster: Poster):
        self._poster = poster

    async def send(self, target, parcel):
        assert parcel.event != "trips"
        return await self._poster.post(target, {"Event-Id": parcel.id}, parcel.body)


@pytest.fixture(autouse=True)
def plain_courier(monkeypatch):
    monkeypatch.setitem(PLUGINS, Courier, [*PLUGINS[Courier], PlainCourier])


class Perform(ActorMessage[None]):
    action: Callable


@handler
def perform(actor: DeliverySwitch, message: Perform, change: Change) -> None:
    message.action(change)


class Hook:
    def __init__(self, node, receiver, name):
        self.node, self.receiver, self.name = node, receiver, name

    @property
    def engine(self):
        return self.node.wiring.get(Deliveries)

    async def commit(self, action):
        await self.node.system.ask("subject", Perform(action))

    async def save(self):
        url = f"{self.receiver.url}/s3cret-path"
        await self.commit(lambda change: self.engine.save_endpoint(change, self.name, PlainCourier, url))
        return self

    async def deliver(self, *values, event="plain", **options):
        await self.commit(
            lambda change: [
                self.engine.deliver(change, self.name, event, msgspec.json.encode(value), str(value), **options)
                for value in values
            ]
        )

    async def log(self):
        return (await self.engine.page(self.name, PageQuery(200))).deliveries[::-1]

    async def reaches(self, *expected):
        """Waits until the log, oldest first, has these states and numbers of attempts."""

        async def matching():
            log = await self.log()
            return [(entry.state, len(entry.attempts)) for entry in log] == list(expected) and log

        return await eventually(matching)

    @property
    def received(self):
        return [request.json for request in self.receiver.requests]


@pytest.fixture
async def hook(start_node, nursery):
    return await Hook(await start_node(LOOPBACK), await start_receiver(nursery), "hook").save()


def wait_s(entry):
    return (
        datetime.fromisoformat(entry.next_attempt_at) - datetime.fromisoformat(entry.attempts[-1].at)
    ).total_seconds()


async def test_order_is_kept_through_retries_and_a_restart(hook):
    hook.receiver.answer(200, Reply(500, body=b"out of ink"), Reply(429, {"Retry-After": "9000"}))
    await hook.deliver(1, 2, 3)
    log = await hook.reaches(("delivered", 1), ("pending", 1), ("pending", 0))
    assert 1000 <= wait_s(log[1]) <= 1230
    await hook.node.restart()
    hook.node.clock.skip(1200)
    log = await hook.reaches(("delivered", 1), ("pending", 2), ("pending", 0))
    assert 9000 <= wait_s(log[1]) <= 9030
    hook.node.clock.skip(9000)
    log = await hook.reaches(("delivered", 1), ("delivered", 3), ("delivered", 1))
    assert hook.received == [1, 2, 2, 2, 3]
    assert [(one.status, one.error) for one in log[1].attempts] == [
        (500, "HTTP 500: out of ink"),
        (429, "HTTP 429"),
        (200, None),
    ]


async def test_an_attempt_cut_off_by_a_restart_is_made_again(hook):
    hook.receiver.hold()
    await hook.deliver(1)
    await hook.receiver.wait(1)
    await hook.node.stop()
    hook.receiver.release()
    await hook.node.start()
    await hook.reaches(("delivered", 1))
    assert [request.headers["Event-Id"] for request in hook.receiver.requests] == ["1", "1"]


async def test_retries_end_and_a_dead_receivers_backlog_drains(hook):
    hook.receiver.default = Reply(503)
    await hook.deliver(1, 2, 3)
    for attempts in (1, 2):
        await hook.reaches(("pending", attempts), ("pending", 0), ("pending", 0))
        hook.node.clock.skip(3600)
    await hook.reaches(("failed", 3), ("failed", 1), ("failed", 1))
    await hook.deliver(4)
    await hook.reaches(("failed", 3), ("failed", 1), ("failed", 1), ("pending", 1))


async def test_tests_and_retries_by_hand_go_ahead_of_the_queue(hook):
    hook.receiver.answer(500, 500)
    await hook.deliver(1, 2)
    await hook.reaches(("pending", 1), ("pending", 0))
    await hook.deliver("test", test=True)
    await hook.reaches(("pending", 1), ("pending", 0), ("failed", 1))
    await hook.engine.retry("hook", "test")
    await hook.reaches(("pending", 1), ("pending", 0), ("delivered", 2))
    await hook.engine.retry("hook", "1")
    await hook.reaches(("delivered", 2), ("delivered", 1), ("delivered", 2))
    with pytest.raises(NotFound):
        await hook.engine.retry("another", "1")


async def test_410_disables_the_endpoint_until_it_is_saved_again(hook):
    hook.receiver.answer(410)
    await hook.deliver(1, 2)
    await hook.reaches(("failed", 1), ("failed", 0))
    await hook.deliver(3)
    with pytest.raises(Conflict, match="410"):
        await hook.engine.retry("hook", "1")
    await hook.save()
    await hook.deliver(4, 4)
    await hook.reaches(("failed", 1), ("failed", 0), ("delivered", 1))
    assert hook.received == [1, 4]


async def test_mending_the_url_sends_what_waited(hook, nursery):
    hook.receiver.default = Reply(404)
    await hook.deliver(1, 2)
    await hook.reaches(("pending", 1), ("pending", 0))
    hook.receiver = await start_receiver(nursery)
    await hook.save()
    await hook.reaches(("delivered", 2), ("delivered", 1))


async def test_a_slow_endpoint_delays_no_other_and_can_be_removed_meanwhile(hook, nursery):
    hook.receiver.hold()
    await hook.deliver(*range(2000))
    await hook.receiver.wait(1)
    other = await Hook(hook.node, await start_receiver(nursery), "other").save()
    await other.deliver(1)
    await other.reaches(("delivered", 1))
    await hook.commit(lambda change: hook.engine.remove(change, "hook"))
    hook.receiver.release()
    await eventually(lambda: not hook.node.system.statistics().kinds["endpoint"].active)
    assert (hook.received, await hook.log()) == ([0], [])


async def test_a_paused_node_stores_deliveries_and_sends_none(hook):
    await hook.engine.set_paused(True)
    await hook.deliver(1, 2)
    await hook.node.restart()
    await eventually(lambda: not hook.node.system.statistics().kinds["endpoint"].active)
    assert hook.engine.paused and hook.received == []
    await hook.engine.set_paused(False)
    await hook.reaches(("delivered", 1), ("delivered", 1))


async def test_attempts_are_paced(hook, monkeypatch):
    monkeypatch.setattr(PlainCourier, "interval_s", 500)
    await hook.deliver(1, 2)
    await hook.reaches(("delivered", 1), ("pending", 0))
    await hook.node.system.settle()
    hook.node.clock.skip(500)
    first, second = await hook.reaches(("delivered", 1), ("delivered", 1))
    assert (datetime.fromisoformat(second.attempts[0].at) - datetime.fromisoformat(first.attempts[0].at)).seconds >= 500


@pytest.mark.faults
async def test_a_delivery_that_crashes_its_courier_blocks_nothing_for_ever(hook):
    await hook.deliver(1, event="trips", test=True)
    await hook.deliver(2)
    await hook.reaches(("failed", 1), ("delivered", 1))


async def test_the_log_is_paged_and_the_store_holds_no_secret(hook):
    await hook.deliver(*[f"s3cret-{index}" for index in range(5)])
    first = await hook.engine.page("hook", PageQuery(3))
    second = await hook.engine.page("hook", PageQuery(3, first.next_cursor))
    assert [entry.id[-1] for entry in first.deliveries + second.deliveries] == list("43210")
    assert second.next_cursor is None
    with pytest.raises(Invalid, match="cursor"):
        await hook.engine.page("hook", PageQuery(3, "made-up"))
    stored = b"".join(path.read_bytes() for path in hook.node.folder.iterdir() if path.is_file())
    assert b"s3cret-0" in stored and b'"s3cret-0"' not in stored and b"s3cret-path" not in stored


def test_retry_after_is_seconds_or_a_date():
    headers = ["120", formatdate(1090, usegmt=True), formatdate(5, usegmt=True), "", "-3", "nan", "²", "soon"]
    assert [retry_after_s({"Retry-After": value}, 1_000_000) for value in headers] == [120, 90, 0] + [None] * 5
