import pytest

from tests.support.hosted import Puller


@pytest.fixture
async def agent(node, owner):
    return await node.add_agent(owner, "northwind", access="public")


@pytest.fixture
def caller(node, owner, agent):
    return node.caller(owner, agent)


@pytest.fixture
def puller(node, agent):
    return Puller(node, agent)
