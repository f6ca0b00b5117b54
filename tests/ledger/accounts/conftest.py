import pytest

from tests.support.credits import Market


@pytest.fixture
async def market(node):
    """The buyer starts with 5,000 Uc of granted credit."""
    return await Market.open(node, 5000)
