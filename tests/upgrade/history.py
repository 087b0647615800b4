"""What happens in the sample installation before it is stored. Returns the secrets and ids that the tests need."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.rig.serving import eventually
from tests.upgrade.installation import PASSWORD, PUBLIC_URL, submit

PEOPLE = {
    "approver-1": "--group approvers",
    "approver-2": "--group approvers",
    "member-1": "--group staff",
    "admin-1": "--admin",
}
# What the server holds at first. Each write below has a key of its own, named for what becomes of it.
STORED = dict.fromkeys(
    (
        *("done", "rejected", "waiting", "approved", "half_approved", "revoked_key", "consent"),
        *("applied_1", "applied_2", "planned_1", "planned_2", "open_1"),
    ),
    "old",
)
CALLBACK = "https://app.example.com/callback"
VERIFIER = "synthetic-verifier-" + "0" * 30


def play(site):
    site.run("policy apply policy.yaml")
    for name, role in PEOPLE.items():
        site.run(f"users add {name} {role} --password-stdin", input=PASSWORD)
    keys = {name: _key(site, f"create clerk --label {name}") for name in ("clerk", "rotated", "revoked", "expired")}
    keys["launcher"] = _key(site, "create assistant --launcher")
    keys["revoked_launcher"] = _key(site, "create assistant --launcher")
    _keep_checkpoint(site, "first")
    site.run("audit key --rotate")

    with site.serving():
        approver, clerk = site.logged_in("approver-1"), site.agent(keys["clerk"])
        requests = _make_requests(site, clerk, approver)
        _spend_and_post(clerk)
        runs = _start_runs(site, keys)
        oauth = _connect_clients(site)
        site.agent(keys["rotated"]).call("read_page")
        for name, key in (("revoked_key", keys["revoked"]), ("consent", oauth["tokens"]["access_token"])):
            requests[name] = _ask(site.agent(key), "put", key=name, value="new")

    keys["successor"] = _key(site, f"rotate {keys['rotated']} --overlap 24h")
    site.run(f"keys rotate {keys['expired']} --overlap 0")
    for secret in (keys["revoked"], keys["revoked_launcher"], oauth["revoked"]["access_token"]):
        site.run(f"keys revoke {secret}")
    # No gateway is serving, so this one is not sent.
    site.run(f"approvals approve {requests['approved']} --as approver-1")
    site.run("evals cases.yaml")
    site.run("evals cases.yaml --policy draft.yaml", status=1)
    (site.folder / "receipt.json").write_text(site.run(f"audit receipt {requests['done']}"))
    _keep_checkpoint(site, "last")
    return {"keys": keys, "requests": requests, "runs": runs, "oauth": oauth, "cookies": dict(approver.cookies)}


def _key(site, command):
    return site.run(f"keys {command}").strip()


def _keep_checkpoint(site, name):
    (site.folder / f"{name}.key").write_text(site.run("audit key"))
    (site.folder / f"{name}.checkpoint").write_text(site.run("audit checkpoint"), encoding="utf-8")


def _ask(agent, tool, **arguments):
    answer = agent.call(tool, **arguments)
    assert answer.verdict == "ask", answer
    return answer.approval


def _make_requests(site, clerk, approver):
    values = {"done": "Zoë", "rejected": "new", "waiting": 2**63 - 1, "approved": "new"}
    requests = {name: _ask(clerk, "put", key=name, value=value) for name, value in values.items()}
    requests["half_approved"] = _ask(clerk, "remove", key="half_approved")
    submit(approver, f"/approvals/{requests['half_approved']}/", decision="approve")
    site.run(f"approvals reject {requests['rejected']} --as approver-1 --note 'Not this one.'")
    site.run(f"approvals approve {requests['done']} --as approver-1")
    assert clerk.wait(requests["done"]).decision["state"] == "done"
    return requests


def _spend_and_post(clerk):
    clerk.call("find_payees", payees=["Acme"])
    clerk.call("screen", party="Acme", status="clear")
    assert [clerk.call("pay", party="Acme", amount=amount).verdict for amount in (60, 50)] == ["allow", "deny"]
    for text in ("First message.", "Second message."):
        assert clerk.call("post", channel="C1", gives=text).verdict == "allow"


def _start_runs(site, keys):
    def start(name, *steps, by="launcher"):
        run = site.launcher(keys[by]).post("/api/runs", json={"review": "together", "title": name}).json()
        for step in steps:
            site.agent(run["key"]).call("put", key=step, value="new")
        return {"id": run["id"], "key": run["key"]}

    def finish(run):
        return run | {"request": launcher.post(f"/api/runs/{run['id']}/finish").json()["approval"]}

    launcher = site.launcher(keys["launcher"])
    runs = {
        "applied": finish(start("applied", "applied_1", "applied_2")),
        "planned": finish(start("planned", "planned_1", "planned_2")),
        "open": start("open", "open_1"),
        "orphaned": start("orphaned", by="revoked_launcher"),
    }
    site.run(f"approvals approve {runs['applied']['request']} --as approver-1")
    eventually(lambda: launcher.get(f"/api/runs/{runs['applied']['id']}").json()["state"] == "completed")
    return runs


def _connect_clients(site):
    member = site.logged_in("member-1")
    client, spent = _connect(site, member, "Kept app")
    revoked_client, revoked = _connect(site, member, "Revoked app")
    tokens = site.refresh(client, spent)
    return {"client": client, "tokens": tokens, "spent": spent, "revoked_client": revoked_client, "revoked": revoked}


def _connect(site, person, name):
    app = site.http()
    client = app.post("/oauth/register/", json={"redirect_uris": [CALLBACK], "client_name": name}).json()["client_id"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
    both = {"client_id": client, "redirect_uri": CALLBACK}
    asked = both | {"response_type": "code", "resource": f"{PUBLIC_URL}/mcp"}
    asked |= {"code_challenge": challenge, "code_challenge_method": "S256"}
    answer = submit(person, f"/oauth/authorize/?{urlencode(asked)}", agent="assistant", decision="allow")
    form = both | {"grant_type": "authorization_code", "code_verifier": VERIFIER}
    tokens = app.post("/oauth/token/", data=form | {"code": dict(parse_qsl(urlsplit(answer).query))["code"]}).json()
    return client, tokens
