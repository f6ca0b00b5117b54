"""Every public route, with every kind of credential, against the tables in areas/."""

import importlib
from pathlib import Path

import pytest

from posthouse.routes.http.app import endpoints_by_module
from tests.access.world import SETTINGS, World
from tests.identity.conftest import cheap_hashes  # noqa: F401
from tests.support.receiver import start_receiver

AREAS = {
    path.stem: importlib.import_module(f"tests.access.areas.{path.stem}")
    for path in sorted(Path(__file__).with_name("areas").glob("*.py"))
}
STATUSES = {
    (endpoint.method, endpoint.path): endpoint.status
    for endpoints in endpoints_by_module(for_operator=False).values()
    for endpoint in endpoints
}


def test_every_route_is_in_a_table():
    listed = {row.endpoint for area in AREAS.values() for row in area.TABLE}
    assert not sorted(STATUSES.keys() - listed), "add a row for each to a module in tests/access/areas/"
    assert not sorted(listed - STATUSES.keys()), "no such routes"


@pytest.mark.parametrize("area", AREAS.values(), ids=AREAS)
async def test_routes_admit_those_whom_the_table_names_and_nobody_else(area, start_node, nursery):
    world = World(await start_node(*SETTINGS, *getattr(area, "SETTINGS", ())), await start_receiver(nursery))
    await world.populate()
    if hasattr(area, "prepare"):
        await area.prepare(world)
    faults = [fault for row in area.TABLE for fault in await row.faults(world, STATUSES[row.endpoint])]
    assert not faults, "\n".join(faults)


async def test_the_operators_routes_are_not_on_the_network(node, owner):
    browser = await node.sign_in(owner)
    for endpoints in endpoints_by_module(for_operator=True).values():
        for endpoint in endpoints:
            response = await browser.request(endpoint.method, endpoint.path, json={})
            assert (response.status_code, response.json()["error"]) == (404, "no such route"), endpoint.path
