import pytest

from tests.upstreams.rig import MODERN, Rig, listening


@pytest.fixture(scope="module")
def anyio_backend():
    """The loop that the gateway is served on."""
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
async def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    await rig.pool.close()


@pytest.fixture(scope="session")
def modern_port():
    with listening(MODERN) as port:
        yield port
