"""Real processes on one PostgreSQL database."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import psycopg
import pytest
from django.db import connection
from playwright.sync_api import expect

from gateway.identity.keys import create_key
from govsite import environment
from govsite.postgresql.base import DatabaseWrapper
from tests.database.proxy import Proxy
from tests.rig.serving import eventually
from tests.rig.site import PASSWORD


def move(site, url):
    """From here on, the site's processes use that database."""
    site.command("backup", site.folder / "backup")
    site.env["GOVSITE_DATABASE_URL"] = url
    done = site.run("restore", site.folder / "backup")
    assert done.returncode == 0, done.stderr


def log_in(page):
    page.locator("[name=username]").fill("approver-1")
    page.locator("[name=password]").fill(PASSWORD)
    page.locator("[name=password]").press("Enter")
    expect(page.locator("#connection")).to_have_text("Live", timeout=30_000)


@pytest.mark.slow
def test_an_approval_and_a_revocation_on_one_process_hold_on_the_other(postgresql_url, site, open_page):
    site.apply()
    site.user("approver-1", "approvers", admin=True)
    key, secret = create_key("writer", actor="test")
    move(site, postgresql_url)
    first, second = site.spawn(), site.spawn()
    writer = site.caller(key=secret, url=first.url)
    approval = writer.call("put", key="a", value="1").approval
    watching = open_page(None, f"/approvals/{approval}/", url=first.url)
    log_in(watching)
    # The same log-in, which the other process must accept.
    deciding = watching.context.new_page()
    deciding.goto(f"{second.url}/approvals/{approval}/")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(writer.wait, approval, 45)
        expect(watching.locator("#state")).to_contain_text("waiting")
        assert not waiting.done() and site.received() == []
        deciding.get_by_role("button", name="Approve", exact=True).click()
        assert waiting.result(30).decision["state"] == "done"
    expect(watching.locator("#state")).to_contain_text("approved", timeout=15_000)

    assert writer.call("echo").verdict == "allow"
    deciding.goto(f"{second.url}/admin/gateway/key/")
    deciding.locator(f"[name=_selected_action][value={key.id}]").check()
    deciding.locator("select[name=action]").select_option("revoke")
    with deciding.expect_navigation():
        deciding.locator("button[name=index]").click()
    assert writer.post("tools/call", {"name": "echo", "arguments": {}}).status_code == 401
    assert [call["tool"] for call in site.received()] == ["put", "echo"]


@pytest.mark.slow
def test_while_the_database_is_down_or_hangs_nothing_is_sent_and_then_service_resumes(postgresql_url, site):
    site.apply()
    secret = site.key("reader")
    move(site, postgresql_url)
    proxy = site.enter_context(closing(Proxy(postgresql_url)))
    gateway = site.spawn(env={"GOVSITE_DATABASE_URL": proxy.url, "GOVSITE_DATABASE_SECONDS": "1"})
    reader = site.caller(key=secret, url=gateway.url)
    cookies = {"govsite_session": "synthetic-session"}
    pages = site.enter_context(httpx2.Client(base_url=gateway.url, cookies=cookies, timeout=60, trust_env=False))

    for fault in ("cut", "frozen"):
        eventually(lambda: reader.call("echo").verdict == "allow")
        sent = site.received()
        proxy.set(fault)
        with ThreadPoolExecutor() as pool:
            page, health = (pool.submit(pages.get, path) for path in ("/approvals/", "/healthz"))
            answer = reader.call("echo", during=fault)
        assert (answer.verdict, answer.reason) == ("deny", "log_unavailable") and "nothing was sent" in answer.text
        assert page.result().status_code == health.result().status_code == 503
        assert "The database is unavailable" in page.result().text
        proxy.set("open")
        assert eventually(lambda: reader.call("echo").verdict == "allow")
        assert len(site.received()) > len(sent) and not any(call["arguments"] for call in site.received())
        assert pages.get("/approvals/").status_code == 302


@pytest.mark.slow
def test_the_writer_goes_on_when_its_connection_is_left_over_from_before_a_restart(postgresql_url, site):
    move(site, postgresql_url)
    script = """
import asyncio, django, psycopg, sys
django.setup()
from django.db import connection
from gateway.audit.writer import Writer

async def main():
    writer = Writer()
    backend = await writer.write(lambda log: connection.connection.info.backend_pid)
    with psycopg.connect(sys.argv[1]) as other:
        other.execute("SELECT pg_terminate_backend(%s, 10000)", [backend])
    print(await writer.write(lambda log: "written"))
    await writer.close()

asyncio.run(main())
"""
    env = site.env | {"GOVSITE_DATABASE_URL": postgresql_url, "DJANGO_SETTINGS_MODULE": "govsite.settings"}
    done = subprocess.run([sys.executable, "-c", script, postgresql_url], env=env, capture_output=True, text=True)
    assert done.stdout == "written\n", done.stderr


@pytest.mark.slow
def test_a_process_that_freezes_in_a_transaction_loses_its_lock(postgresql_url, site, settings, monkeypatch):
    settings.GOVSITE_DATABASE_SECONDS = 1
    monkeypatch.setenv("EXAMPLE_URL", postgresql_url)
    database = DatabaseWrapper(connection.settings_dict | {"OPTIONS": {}} | environment.postgresql("EXAMPLE_URL"))
    with ThreadPoolExecutor() as serving_thread:
        frozen = serving_thread.submit(database.get_new_connection, database.get_connection_params()).result()
    with closing(frozen), psycopg.connect(postgresql_url, autocommit=True) as other:
        frozen.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
        assert eventually(lambda: other.execute("SELECT pg_try_advisory_xact_lock(1)").fetchone()[0])
