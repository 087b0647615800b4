import pytest

from tests.agents.isolation import Sandbox


def pytest_collection_modifyitems(config, items):
    """An `-m` in `addopts` could not do this, as the one on a command line replaces it."""
    if "agents" not in config.option.markexpr:
        unasked = [item for item in items if item.get_closest_marker("agents") and not item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=unasked)
        items[:] = [item for item in items if item not in unasked]


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path / "sandbox")
