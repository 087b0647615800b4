import asyncio
import subprocess
import sys

import pytest
from django.core.management import CommandError
from django.utils import timezone

import govsite
from gateway.models import Action, Run, Worker
from gateway.refusals import Refused


@pytest.fixture
def site(site):
    site.apply()
    return site


def test_an_agent_gets_only_its_tools_and_its_plan_waits_for_review(site):
    def agent(tools):
        assert set(tools) == {"echo", "put", "govsite_check_approval"}
        public = {name for name in dir(tools["put"]) if not name.startswith("_")}
        assert public == {"name", "description", "input_schema", "output_schema"}
        tools["put"].input_schema.clear()
        assert tools["put"](key="k").decision["reason"] == "invalid_arguments"
        assert tools["echo"](self=object()).decision["verdict"] == "deny"
        assert tools["put"](key="k", value=1).decision["state"] == "staged"
        return tools["echo"](n=2**62).value, tools["echo"]

    run = govsite.run("writer", agent, tools=["echo", "put"], review="together")
    value, kept = run.value
    assert (run.state, value) == ("awaiting_review", {"n": 2**62})
    assert run.approval_url.endswith(f"/approvals/{Action.objects.get().approval_id}/")
    with pytest.raises(Refused, match="has ended"):
        kept()
    assert [call["tool"] for call in site.received()] == ["echo"] and len(site.entries(kind="call")) == 4


def test_any_async_callable_works_beside_a_server_and_in_the_callers_loop(site):
    site.serve()

    async def agent(tools, loop=None):
        assert loop in (None, asyncio.get_running_loop())
        return [result.value["n"] for result in await asyncio.gather(*(tools["echo"](n=n) for n in range(3)))]

    async def main():
        with pytest.raises(RuntimeError, match="arun"):
            govsite.run("reader", agent)
        loop = asyncio.get_running_loop()
        return await govsite.arun("reader", lambda tools: agent(tools, loop))

    for run in (govsite.run("reader", agent), asyncio.run(main())):
        assert (run.state, run.value) == ("completed", [0, 1, 2])


@pytest.mark.parametrize("error", [ValueError("a synthetic secret"), KeyboardInterrupt()])
def test_an_agent_that_raises_fails_its_run_and_stages_nothing(site, error):
    def agent(tools):
        tools["put"](key="k", value=1)
        raise error

    with pytest.raises(type(error)) as raised:
        govsite.run("writer", agent, review="together")
    run = Run.objects.get()
    assert raised.value is error and "secret" not in run.detail
    assert (run.state, Action.objects.get().state) == ("failed", "cancelled")


def test_what_was_decided_is_what_is_sent_whatever_the_agent_changes_afterwards(site):
    async def agent(tools):
        items = ["decided"]
        call = tools["echo"](items=items)
        items.append("later")
        return (await call).value

    assert govsite.run("reader", agent).value == {"items": ["decided"]}


@pytest.mark.slow
def test_a_plain_script_needs_no_django_to_import_and_its_death_interrupts_the_run(site):
    script = """if True:
        import os, sys, govsite
        assert "django" not in sys.modules
        govsite.run("writer", lambda tools: (tools["put"](key="k", value=1), os._exit(9)), review="together")
    """
    env = {name: value for name, value in site.env.items() if name != "DJANGO_SETTINGS_MODULE"}
    died = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert died.returncode == 9, died.stderr
    run = Run.objects.get()
    Worker.objects.filter(id=run.worker).update(alive_until=timezone.now())
    govsite.run("reader", lambda tools: tools["echo"]())
    run.refresh_from_db()
    assert (run.state, Action.objects.get().state) == ("interrupted", "cancelled")


def test_a_script_with_other_keys_than_the_installation_starts_no_run(site, settings):
    govsite.run("reader", lambda tools: None)
    settings.SECRET_KEY = "another synthetic key"
    with pytest.raises(CommandError, match="secret key is not the one"):
        govsite.run("reader", lambda tools: None)
    assert Run.objects.count() == 1
