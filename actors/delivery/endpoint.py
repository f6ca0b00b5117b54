"""The endpoint actor: sends its deliveries one at a time, oldest first. The queue is in the store, not in memory."""

import logging
import random
from collections.abc import Iterable
from functools import partial
from itertools import islice, tee
from typing import Any

import msgspec
import trio

from posthouse.actors.delivery.couriers import Courier, Parcel
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.cell import STORE_RETRY_S
from posthouse.runtime.change import Change
from posthouse.runtime.journal import StoreFailed
from posthouse.runtime.system import ActorSystem
from posthouse.storage.delivery import deliveries
from posthouse.storage.delivery.deliveries import DELIVERIES, ENDPOINTS, AttemptRow, Delivery, EndpointRow, Urgency
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import decoder
from posthouse.wire.delivery import AFTER_ATTEMPT, DeliveryOutcome, DeliveryResult, DeliveryState
from posthouse.wire.errors import Conflict, NotFound

log = logging.getLogger(__name__)

DUE_TIMER = "due"
JITTER = 0.2
MAX_RETRY_AFTER_S = 24 * 3600
MAX_DETAIL_LENGTH = 300


class CheckDeliveries(ActorMessage[None]):
    """Something may be due."""


class RetryDelivery(ActorMessage[None]):
    event_id: str


class EndpointSaved(ActorMessage[None]):
    """The receiver may have been mended, so the delivery that waits for a retry waits no longer."""


class DeliveryAttempt(msgspec.Struct):
    endpoint: EndpointRow
    delivery: Delivery
    # The numbers of the waiting deliveries that were merged into this one.
    merged: list[int] = []


class AttemptEnded(ActorMessage[None]):
    attempt: DeliveryAttempt
    started_ms: int
    outcome: DeliveryOutcome


class AttemptAbandoned(ActorMessage[None]):
    """The store failed, which must not use up one of the receiver's attempts."""

    attempt: DeliveryAttempt


class Endpoint(Actor):
    kind = "endpoint"
    batch_limit = 1
    transient = ("under_way", "rests_until_ms")

    def __init__(
        self,
        key: str,
        db: Reader,
        vault: Vault,
        system: ActorSystem,
        couriers: list[Courier],  # type: ignore[type-arg]  # The assembly lists them under their bare base class.
    ) -> None:
        super().__init__(key)
        self.db, self._vault, self._system = db, vault, system
        self.couriers: dict[str, Courier[Any]] = {courier.kind: courier for courier in couriers}
        self.under_way: DeliveryAttempt | None = None
        self.rests_until_ms = 0
        self.timer_ms = 0

    @classmethod
    def keys_to_resume(cls, db: Reader) -> Iterable[str]:
        return deliveries.endpoints_with_pending(db)

    def end_batch(self, change: Change) -> None:
        if self.under_way is not None:
            return
        if change.records:
            change.tell(self.key, CheckDeliveries())  # The queue can be read only once these are committed.
        elif (head := deliveries.next_pending(self.db, self.key)) and (row := ENDPOINTS.get(self.db, self.key)):
            self._advance(row, head, change)

    def linger_s(self) -> float:
        return max(1.0, (self.rests_until_ms - self._system.clock.now_ms()) / 1000) * 2

    def _advance(self, row: EndpointRow, head: Delivery, change: Change) -> None:
        due_ms = max(head.due_ms, self.rests_until_ms)
        if row.disabled is not None:
            change.write(deliveries.fail_pending(self.key))
        elif due_ms > change.now_ms:
            if due_ms != self.timer_ms:
                self.timer_ms = due_ms
                change.set_timer(DUE_TIMER, due_ms, CheckDeliveries())
        elif not deliveries.is_paused(self.db):
            self.under_way = DeliveryAttempt(row, head)
            change.start(partial(self._run, self.under_way))

    async def _run(self, attempt: DeliveryAttempt) -> None:
        started_ms = self._system.clock.now_ms()
        try:
            outcome = await self._send(attempt, started_ms)
        except StoreFailed:
            await trio.sleep(STORE_RETRY_S)
            self._system.tell(self.key, AttemptAbandoned(attempt))
            return
        except Exception:
            # Counted as an attempt, or one delivery that trips its courier would block the queue for ever.
            log.exception("a %s delivery crashed", attempt.endpoint.kind)
            outcome = DeliveryOutcome(
                DeliveryResult.RETRY, detail="the node hit a fault of its own; its log has the details"
            )
        self._system.tell(self.key, AttemptEnded(attempt, started_ms, outcome))

    async def _send(self, attempt: DeliveryAttempt, now_ms: int) -> DeliveryOutcome:
        courier, delivery = self.couriers[attempt.endpoint.kind], attempt.delivery
        unseal = partial(self._vault.unseal, owner=self.key)
        target = decoder(courier.target_type).decode(unseal(attempt.endpoint.sealed_target))
        body = unseal(delivery.sealed_body)
        # A retry repeats exactly what was tried before.
        if not delivery.attempts and delivery.urgency is Urgency.IN_TURN:
            waiting, shown = tee(deliveries.pending_after(self.db, delivery))
            body, taken = courier.merge(target, body, (unseal(later.sealed_body) for later in shown))
            if taken:
                numbers = [later.number for later in islice(waiting, max(taken) + 1)]
                attempt.merged = [numbers[index] for index in taken]
                delivery.sealed_body = self._vault.seal(body, self.key)
        return await courier.send(target, Parcel(self.key, delivery.id, delivery.event, body, now_ms))


@handler
def check_deliveries(endpoint: Endpoint, message: CheckDeliveries, change: Change) -> None:
    """The end of every batch does the checking."""


@handler
def attempt_abandoned(endpoint: Endpoint, message: AttemptAbandoned, change: Change) -> None:
    if message.attempt is endpoint.under_way:
        endpoint.under_way = None


@handler
def attempt_ended(endpoint: Endpoint, message: AttemptEnded, change: Change) -> None:
    attempt, outcome = message.attempt, message.outcome
    if attempt is not endpoint.under_way:
        return  # From before a restart. The delivery is still pending, and is sent again.
    endpoint.under_way = None
    delivery, courier = attempt.delivery, endpoint.couriers[attempt.endpoint.kind]
    if courier.interval_s:
        endpoint.rests_until_ms = change.now_ms + int(courier.interval_s * 1000)

    delivery.attempts += 1
    with_retries, without = AFTER_ATTEMPT[outcome.verdict]
    delay_s = _retry_delay_s(endpoint, delivery, courier, change) if with_retries is DeliveryState.PENDING else None
    delivery.state, delivery.urgency = without if delay_s is None else with_retries, Urgency.IN_TURN
    if delay_s is not None:
        delay_s = max(delay_s * random.uniform(1, 1 + JITTER), min(outcome.retry_after_s, MAX_RETRY_AFTER_S))
        delivery.due_ms = change.now_ms + int(delay_s * 1000)

    error = None if outcome.verdict is DeliveryResult.DELIVERED else outcome.detail[:MAX_DETAIL_LENGTH]
    duration_ms = max(0, change.now_ms - message.started_ms)
    receipt = AttemptRow(delivery.number, delivery.attempts, message.started_ms, duration_ms, outcome.status, error)
    change.write(DELIVERIES.update(delivery, "state", "urgency", "attempts", "due_ms"), deliveries.add_receipt(receipt))
    if attempt.merged:
        change.write(DELIVERIES.update(delivery, "sealed_body"), *map(DELIVERIES.delete, attempt.merged))
    if outcome.verdict is DeliveryResult.GONE:
        # Unless the endpoint was pointed somewhere else meanwhile.
        change.write(
            deliveries.disable(endpoint.key, f"the receiver is gone ({error})", attempt.endpoint.sealed_target)
        )


def _retry_delay_s(endpoint: Endpoint, delivery: Delivery, courier: Courier[Any], change: Change) -> float | None:
    delays_s = courier.retry_delays_s
    if delivery.urgency is Urgency.ONCE or delivery.attempts > len(delays_s):
        return None
    # Time spent behind a failing delivery counts, or a dead receiver's backlog would never drain.
    if change.now_ms - delivery.created_ms > sum(delays_s) * 1000:
        earlier = deliveries.before(endpoint.db, endpoint.key, delivery.number, 1)
        if earlier and earlier[0].state is DeliveryState.FAILED:
            return None
    return delays_s[delivery.attempts - 1]


@handler
def retry_delivery(endpoint: Endpoint, message: RetryDelivery, change: Change) -> None:
    row, delivery = (
        ENDPOINTS.get(endpoint.db, endpoint.key),
        deliveries.by_id(endpoint.db, endpoint.key, message.event_id),
    )
    if row is None or delivery is None:
        raise NotFound("there is no such delivery")
    check_enabled(row)
    urgency = max(delivery.urgency, Urgency.NOW) if delivery.state is DeliveryState.PENDING else Urgency.ONCE
    delivery.state, delivery.urgency, delivery.due_ms = DeliveryState.PENDING, urgency, 0
    change.write(DELIVERIES.update(delivery, "state", "urgency", "due_ms"))


@handler
def endpoint_saved(endpoint: Endpoint, message: EndpointSaved, change: Change) -> None:
    head = deliveries.next_pending(endpoint.db, endpoint.key)
    if head is not None and head.due_ms > change.now_ms:
        head.due_ms = 0
        change.write(DELIVERIES.update(head, "due_ms"))


def check_enabled(row: EndpointRow) -> None:
    if row.disabled is not None:
        raise Conflict(f"this endpoint is disabled: {row.disabled}")
