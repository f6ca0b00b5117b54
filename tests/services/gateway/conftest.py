import pytest

from tests.support.models import LOOPBACK, Studio


@pytest.fixture
async def studio(start_node):
    studio = await Studio.open(await start_node(LOOPBACK))
    yield studio
    assert await studio.problems() == []
