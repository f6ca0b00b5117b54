import pytest

from tests.support.credits import Market
from tests.support.payments import Till, start_with_providers


@pytest.fixture
def open_market():
    return Market.open


@pytest.fixture
async def till(nursery, start_node, open_market):
    """Whatever the test did, the books must be sound afterwards."""
    node, stripe, link = await start_with_providers(nursery, start_node)
    till = Till(await open_market(node), stripe, link)
    yield till
    assert await till.market.problems() == {}
    assert stripe.mistakes + link.mistakes == []
