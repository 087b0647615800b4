import resource
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from gateway.audit.stored import verify_log
from gateway.models import Worker
from tests.rig.serving import eventually
from tests.rig.site import PASSWORD


@pytest.mark.slow
def test_while_sqlite_cannot_write_nothing_is_sent_and_then_service_resumes(site):
    site.apply()
    site.user("approver-1", "approvers")
    secret = site.key("reader")
    if site.env.pop("GOVSITE_DATABASE_URL", None):
        site.command("backup", site.folder / "backup")
        assert site.run("restore", site.folder / "backup").returncode == 0
    gateway = site.spawn()
    reader = site.caller(key=secret, url=gateway.url)
    pages = site.enter_context(httpx2.Client(base_url=gateway.url, timeout=60, trust_env=False))
    form = {"username": "approver-1", "password": PASSWORD}
    form["csrfmiddlewaretoken"] = pages.get("/login/").cookies["govsite_csrf"]
    assert reader.call("echo", n=1).verdict == "allow"

    # The kernel now refuses the process's every write to a file.
    limits = resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    answer, page = reader.call("echo", n=2), pages.post("/login/", data=form)
    resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE, limits)

    assert (answer.verdict, answer.reason) == ("deny", "log_unavailable") and "nothing was sent" in answer.text
    assert page.status_code == 503 and "disk is full" in page.text
    assert reader.call("echo", n=3).verdict == "allow"
    assert pages.post("/login/", data=form).status_code == 302
    assert [call["arguments"]["n"] for call in site.received()] == [1, 3]
    assert site.run("audit", "verify").returncode == 0


@pytest.mark.slow
def test_sigterm_lets_a_call_in_flight_finish_and_ends_a_wait(site):
    site.apply()
    gateway = site.spawn()
    writer, reader = (site.caller(agent, url=gateway.url) for agent in ("writer", "reader"))
    approval = writer.call("put", key="a", value="1").approval
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(writer.wait, approval, 45)
        in_flight = pool.submit(reader.call, "echo", sleep=2)
        with_progress = {"name": "echo", "arguments": {"sleep": 2}, "_meta": {"progressToken": 1}}
        streamed = pool.submit(reader.post, "tools/call", with_progress)
        eventually(lambda: len(site.received()) == 2)
        gateway.terminate()
        assert waiting.result().decision["state"] == "waiting"
        assert not in_flight.done()
        assert in_flight.result()["structuredContent"] == {"sleep": 2}
        assert streamed.result().headers["content-type"].startswith("text/event-stream")
        assert '"structuredContent":{"sleep":2}' in streamed.result().text
    assert gateway.wait(60) == 0
    assert [entry["status"] for entry in site.entries(kind="outcome", tool="echo")] == ["done", "done"]
    assert not Worker.objects.exists() and verify_log()
