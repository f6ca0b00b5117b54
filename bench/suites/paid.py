"""Paid tasks against free ones: the same sender, agent and work."""

import secrets
from contextlib import ExitStack
from functools import partial

import msgspec

from bench.a2a_work import call, check_echo
from bench.load import Client, Work, WrongReply, connect, median_ms, rate
from bench.report import Run
from bench.servers import Node
from posthouse.wire.a2a.metadata import PAYMENT, TASK_HEADER

CONNECTIONS = 32
PRICE_UC, PLENTY_UC = "1000", str(10**15)


def task_for(price_uc: str | None, parent_id: str = "") -> Work:
    """A paid one is within a budget of its own, or else within that of the task `parent_id`."""
    headers = f"{TASK_HEADER}: {parent_id}\r\n" if parent_id else ""
    fields = {"metadata": {PAYMENT: {"budgetUc": price_uc}}} if price_uc and not parent_id else {}

    async def work(client: Client) -> int:
        text = secrets.token_hex(16)
        body = msgspec.json.encode(call("SendMessage", text, **fields))
        reply = msgspec.json.decode(await client.request(body, headers=headers))
        check_echo(reply, text)
        if reply["result"]["task"].get("metadata", {}).get(PAYMENT, {}).get("capturedUc") != price_uc:
            raise WrongReply(reply)
        return 1

    return work


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        node = Node(stack, run.folder())
        free, priced, buyer = node.agent("free"), node.agent("priced"), node.add_address("buyer")
        node.operate("credits", "grant", "buyer", "1000000000")
        async with connect(free) as owner:
            await owner.request(msgspec.json.encode({"priceUc": PRICE_UC}), "/api/addresses/priced/price", "PUT")
            opening = msgspec.json.encode({"to": "buyer", "text": "Hire", "budgetUc": PLENTY_UC})
            run_id = msgspec.json.decode(await owner.request(opening, "/api/send"))["result"]["task"]["id"]
        free, priced = free._replace(token=buyer), priced._replace(token=buyer)

        alone = {"Paid": (priced, task_for(PRICE_UC)), "Free": (free, task_for(None))}
        in_a_run = {"Paid": (priced, task_for(PRICE_UC, run_id)), "Free": (free, task_for(None, run_id))}
        for title, loads in {"Blocking tasks": alone, "Tasks delegated under one run's budget": in_a_run}.items():
            for load in loads.values():
                await median_ms(*load, run.seconds / 8)  # Warms up.
            rates = {name: partial(rate, *load, CONNECTIONS, run.seconds) for name, load in loads.items()}
            await run.compare(f"{title}, paid and free, {CONNECTIONS} connections", "a second", rates, True)
        times = {name: partial(median_ms, *load, run.seconds / 4) for name, load in alone.items()}
        await run.compare("One task at a time, paid and free", "median ms", times, higher_is_better=False)
        node.operate("verify")
