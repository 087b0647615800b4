import httpx2
import pytest

from gateway.models import Run


@pytest.fixture
def api(site):
    site.apply()
    key = site.command("keys", "create", "writer", "--launcher").strip()
    with httpx2.Client(base_url=site.serve(), headers=bearer(key), verify=False, trust_env=False) as client:
        yield client


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_a_launcher_starts_reads_and_finishes_a_run(site, api):
    started = api.post("/api/runs", json={"tools": ["put"], "review": "together", "title": "Zoë", "expires": "5m"})
    assert started.status_code == 201
    path = f"/api/runs/{started.json()['id']}"
    site.caller(key=started.json()["key"]).call("put", key="k", value=1)
    run = api.get(path).json()
    assert (run["title"], run["actions"][0]["state"], "key" in run) == ("Zoë", "staged", False)
    run = api.post(f"{path}/finish").json()
    assert (run["state"], run["approval_url"]) == ("awaiting_review", f"{site.url}/approvals/{run['approval']}/")
    assert api.post(f"{path}/finish").status_code == 409 and site.received() == []

    other = api.post("/api/runs").json()["id"]
    assert api.post(f"/api/runs/{other}/finish", json={"failure": "It gave up."}).json()["state"] == "failed"


def test_only_a_launcher_key_works_and_only_on_the_task_runs_of_its_agent(site, api):
    run = api.post("/api/runs").json()
    path = f"/api/runs/{run['id']}"
    other_agents = site.key("reader", launcher=True)
    for key, status in ((site.key("writer"), 403), (run["key"], 403), ("gsk_wrong", 401), (other_agents, 404)):
        assert api.get(path, headers=bearer(key)).status_code == status
        assert api.post(f"{path}/finish", headers=bearer(key)).status_code == status
        assert key == other_agents or api.post("/api/runs", headers=bearer(key)).status_code == status
    site.caller("writer").call("echo")
    assert api.post(f"/api/runs/{Run.objects.get(standing=True).id}/finish").status_code == 404
    assert api.post("/api/runs", headers={"Origin": "https://elsewhere.example"}).status_code == 403
    site.command("keys", "revoke", api.headers["Authorization"].removeprefix("Bearer "))
    assert api.get(path).status_code == 401
    assert list(Run.objects.values_list("state", flat=True)) == ["running", "running"]


def test_bad_requests_get_a_clear_error_and_start_nothing(api, settings):
    for body, cause in (
        (b"{", "Invalid JSON"),
        (b'{"tool": ["put"]}', "tool"),
        (b'{"tools": "put"}', "tools"),
        (b'{"tools": ["absent"]}', "cannot reach absent"),
        (b'{"expires": "soon"}', "not a duration"),
        (b'{"title": "\\u0000"}', "title"),
    ):
        response = api.post("/api/runs", content=body)
        assert response.status_code == 400 and cause in response.json()["error"]
    assert [api.get(path).status_code for path in ("/api/runs", "/api/runs/%00", "/api/runs/a/b")] == [405, 404, 404]
    settings.GOVSITE_MAX_REQUEST_BYTES = 10
    assert api.post("/api/runs", json={"title": "too long"}).status_code == 413
    assert not Run.objects.exists()
