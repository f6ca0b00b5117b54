import pytest

from tests.support.paid import Shop


@pytest.fixture
async def shop(node):
    """A task costs 100 Uc, and the buyer has 5,000. The books must be sound when the test ends."""
    shop = await Shop.open(node)
    yield shop
    await node.system.settle()
    assert await shop.problems() == {}
