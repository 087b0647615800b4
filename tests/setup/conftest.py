import json

import pytest

from gateway.setup.clients.configs import read_client_config


@pytest.fixture
def save(tmp_path, monkeypatch):
    """The project is `tmp_path`, and the user's own settings are in its folder `home`."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def save(name, document):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, name="config.json", **options):
        path = save(name, content if isinstance(content, bytes) else {"mcpServers": content})
        return read_client_config(path, **options)

    return read
