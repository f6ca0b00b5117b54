import pytest

from posthouse.actors.idempotency import Idempotency, IdempotencyConflict, RequestAttempt, idempotent_for_a_month
from posthouse.actors.identity.directory import DIRECTORY, Directory
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.wire.identity.principals import LOCAL_OPERATOR
from tests.support.credits import Market

DAY_S = 24 * 3600


class TellTime(ActorMessage[int]):
    attempt: RequestAttempt


@handler
@idempotent_for_a_month
def tell_time(directory: Directory, message: TellTime, change: Change) -> int:
    return change.now_ms


async def test_a_key_that_guards_no_money_lasts_30_days_and_one_that_does_for_ever(node):
    market = await Market.open(node)

    async def ask(key, request="same"):
        return await node.system.ask(
            DIRECTORY, TellTime(node.wiring.get(Idempotency).attempt(LOCAL_OPERATOR, key, request))
        )

    await market.adjust("grant", 5, key="grant")
    first, _ = await ask("used again"), await ask("never used again")
    node.clock.skip(29 * DAY_S)
    assert await ask("used again") == first
    with pytest.raises(IdempotencyConflict):
        await ask("used again", "other")

    node.clock.skip(2 * DAY_S)
    assert await ask("used again", "other") == await ask("used again", "other") > first
    assert node.db.rows("SELECT key FROM idempotency WHERE key LIKE '%again'") == [("used again",)]
    await market.adjust("grant", 5, key="grant")
    assert await market.amounts("available") == [5]
