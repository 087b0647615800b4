import json
import time

import pytest

from gateway.registry.address import dashboard_address, record_address


@pytest.mark.slow
def test_a_commands_link_has_the_port_that_is_served(site):
    site.apply()
    url = site.spawn().url
    run = json.loads(site.command("runs", "start", "writer", "--review", "together", "--json"))
    site.caller(key=run["key"], url=url).call("put", key="k", value="new")
    deadline = time.monotonic() + 30
    while dashboard_address() != url and time.monotonic() < deadline:
        time.sleep(0.05)
    plan = json.loads(site.command("runs", "finish", run["id"], "--json"))
    assert plan["approval_url"] == f"{url}/approvals/{plan['approval']}/"


def test_the_public_address_comes_before_the_served_one(site, settings):
    record_address("http://127.0.0.1:8250")
    assert dashboard_address() == "http://127.0.0.1:8250"
    settings.GOVSITE_PUBLIC_URL = "https://govsite.example"
    assert dashboard_address() == "https://govsite.example"
