import trio

from posthouse.runtime.rates import RateLimiter


async def test_a_burst_is_allowed_then_tokens_drip_back(autojump_clock):
    limiter = RateLimiter()
    assert [limiter.take("a", 3) for _ in range(4)] == [0, 0, 0, 20]
    assert limiter.take("b", 3) == 0
    await trio.sleep(20)
    assert [limiter.take("a", 3) > 0 for _ in range(2)] == [False, True]
