import trio
import trio.testing

from posthouse.runtime.semaphores import KeyedSemaphores


async def test_a_party_waits_in_order_behind_its_own_and_behind_nobody_else(autojump_clock):
    windows, started = KeyedSemaphores(2), {}

    async def work(party, number):
        async with windows.of(party):
            started[party, number] = trio.current_time()
            await trio.sleep(1)

    async with trio.open_nursery() as nursery:
        for party, number in [*(("busy", number) for number in range(5)), ("quiet", 0)]:
            nursery.start_soon(work, party, number)
            await trio.testing.wait_all_tasks_blocked()
    assert [started["busy", number] for number in range(5)] == [0, 0, 1, 1, 2]
    assert started["quiet", 0] == 0
