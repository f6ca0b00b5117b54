import pytest

from tests.support.services import Customer


@pytest.fixture
async def customer(start_node, nursery):
    customer = await Customer.of(start_node, nursery)
    yield customer
    assert await customer.problems() == {}
