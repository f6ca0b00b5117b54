import pytest

from tests.support.oauth import Client


@pytest.fixture
async def helper(node, owner):
    return await node.add_agent(owner, "helper")


@pytest.fixture
async def browser(node, owner, helper):
    return await node.sign_in(owner)


@pytest.fixture
async def client(node):
    return await Client(node).register()
