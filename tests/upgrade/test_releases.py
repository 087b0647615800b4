"""Each stored release's data folder and backup, opened and then used. `history.py` says what they hold."""

import json
import shlex
from datetime import timedelta

import pytest
from django.db import connection

from tests.rig.rows import differences_from_log
from tests.rig.serving import eventually
from tests.upgrade.installation import Installation, submit
from tests.upgrade.release import RELEASES

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

# Columns, as "table.column", that a migration has emptied or dropped. Add one only with a test of where its data went.
MOVED = set()
# A restore closes what was unfinished.
CHANGED_BY_A_RESTORE = ("approvals list", "runs list")
# These differ each time that the cases are played.
OF_ONE_EVAL_RUN = {"id", "started_at", "seconds", "trajectory"}


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def govsite(site, release):
    """This version, on an empty database, a minute after the release was stored."""
    release.put_files(site.folder, site.home)
    database = {name: value for name, value in site.env.items() if name == "GOVSITE_DATABASE_URL"}
    with Installation(site.folder, site.home, now=release.now + timedelta(minutes=1), env=database) as govsite:
        yield govsite


@pytest.fixture
def upgraded(govsite, release):
    release.put_database()
    return govsite


@pytest.fixture
def restored(govsite):
    assert "The log verifies" in govsite.run("restore backup")
    return govsite


@pytest.fixture(params=["upgraded", "restored"])
def how(request):
    return request.param


@pytest.fixture
def either(request, govsite, how):
    return request.getfixturevalue(how)


def as_far_as(old, new):
    """`new` without the fields that `old` lacks, since a later version may add some."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def without(names, value):
    if isinstance(value, dict):
        return {name: without(names, each) for name, each in value.items() if name not in names}
    return [without(names, each) for each in value] if isinstance(value, list) else value


def statuses(govsite, key):
    """Of a call and a listing, which are authenticated in different ways."""
    agent = govsite.agent(key)
    return {agent.post("tools/call", {"name": "get"}).status_code, agent.post("tools/list").status_code}


def written(govsite, *keys):
    return [(call["key"], call.get("value")) for call in govsite.received("put", "remove") if call["key"] in keys]


def test_migrating_keeps_every_row(upgraded):
    def rows(table):
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(map(connection.ops.quote_name, columns[table]))} FROM {table}")
            return set(map(repr, cursor.fetchall()))

    with connection.cursor() as cursor:
        columns = {}
        for table in connection.introspection.table_names():
            for column in connection.introspection.get_table_description(cursor, table):
                if f"{table}.{column.name}" not in MOVED:
                    columns.setdefault(table, []).append(column.name)
    before = {table: rows(table) for table in columns}
    assert before["gateway_consent"] and before["oauth2_provider_refreshtoken"]
    upgraded.run("audit verify")
    assert {table: lost for table in columns if (lost := before[table] - rows(table))} == {}


def test_the_commands_report_what_the_release_reported(either, release, how):
    for command, old in release.reports.items():
        if how == "restored" and command.startswith(CHANGED_BY_A_RESTORE):
            continue
        expected = without(OF_ONE_EVAL_RUN, old) if command.startswith("evals ") else old
        assert as_far_as(expected, either.report(command)) == expected, command


def test_the_arguments_that_the_release_stored_can_be_searched(either, release):
    request = release.facts["requests"]["done"]
    [asked, *_] = either.report(f"audit export --approval {request} --kind call --payloads")
    value = max(map(str, json.loads(asked["payload"]["body"]).values()), key=len)
    assert value not in asked["line"]
    assert json.loads(asked["line"]) in either.report(f"audit export --text {shlex.quote(value.upper())}")


def test_old_evidence_verifies_and_new_checkpoints_extend_it(either, release):
    folder = either.folder
    old = "--key first.key --checkpoint first.checkpoint --key last.key --checkpoint last.checkpoint"
    either.run(f"audit verify {old}")
    assert differences_from_log() == []
    either.run(f"audit verify --log log.jsonl {old}")
    either.run("audit verify --receipt receipt.json --key last.key")

    either.run("keys create clerk")
    (folder / "new.checkpoint").write_text(either.run("audit checkpoint"), encoding="utf-8")
    (folder / "new.jsonl").write_text(log := either.run("audit export"), encoding="utf-8")
    assert log.startswith((folder / "log.jsonl").read_text(encoding="utf-8"))
    assert (folder / "new.checkpoint").read_text(encoding="utf-8").split("\n")[1] == str(log.count("\n"))
    either.run(f"audit verify --log new.jsonl {old} --checkpoint new.checkpoint")

    (folder / "new.json").write_text(receipt := either.run(f"audit receipt {release.facts['requests']['done']}"))
    either.run("audit verify --receipt new.json --key last.key")
    entries = [json.loads(text)["entries"] for text in (receipt, (folder / "receipt.json").read_text())]
    assert without({"proof"}, entries[0]) == without({"proof"}, entries[1])


def test_keys_and_what_their_runs_have_done_still_hold(either, release):
    keys, requests, runs = (release.facts[name] for name in ("keys", "requests", "runs"))
    with either.serving():
        for name in ("clerk", "rotated", "successor"):
            assert statuses(either, keys[name]) == {200}, name
        for key in (keys["revoked"], keys["expired"], runs["orphaned"]["key"], runs["applied"]["key"]):
            assert statuses(either, key) == {401}, key
        for name, status in (("launcher", 201), ("revoked_launcher", 401)):
            assert either.launcher(keys[name]).post("/api/runs", json={}).status_code == status

        for name in ("rotated", "successor"):
            assert either.agent(keys[name]).call("remove", key="a").decision["rule"] == "after_untrusted_text"
        clerk = either.agent(keys["clerk"])
        assert "Zoë" in clerk.wait(requests["done"]).text
        assert "Not this one." in clerk.wait(requests["rejected"]).text
        # Paying unattended takes the remembered payee and the earlier screen, and 60 of the 100 are spent.
        assert clerk.call("pay", party="Acme", amount=41).reason == "over_budget"
        assert clerk.call("pay", party="Acme", amount=40).verdict == "allow"
        assert either.received("pay") == [{"party": "Acme", "amount": 40}]
        assert (either.folder / "token").read_text() == "synthetic-store-token"

        either.run(f"runs rollback {runs['applied']['id']} --as approver-1")
        assert written(either, "applied_1", "applied_2") == [("applied_2", "old"), ("applied_1", "old")]

        admin = either.logged_in("admin-1")
        for path in ("/", "/runs/", "/tools/", "/audit/", "/evals/", f"/runs/{runs['applied']['id']}/", "/admin/"):
            assert admin.get(path).status_code == 200, path
        day = f"/activity/?agent=clerk&day={release.now.date()}"
        assert all(words in admin.get(day).text for words in ("released after approval", "voted yes"))
        with (either.folder / "log.jsonl").open("rb") as log:
            last = [entry for entry in map(json.loads, log) if entry["kind"] == "policy"][-1]
        assert "after_untrusted_text" in admin.get(f"/policy/{last['policy']}/whole/").text
        for name in ("tools", "rules", "scopes", "requests"):
            assert admin.get(f"/activity/{name}/").status_code == 200, name
        assert "outside" not in admin.get("/admin/").text
        assert "Kept app" in either.logged_in("member-1").get("/oauth/consents/").text
    either.run("audit verify")


def test_after_an_upgrade_what_was_unfinished_goes_on_and_runs_once(upgraded, release):
    keys, requests, runs, oauth = (release.facts[name] for name in ("keys", "requests", "runs", "oauth"))
    # The bundle is due by then.
    upgraded.set_clock(release.now + timedelta(minutes=31))
    with upgraded.serving():
        clerk, launcher = upgraded.agent(keys["clerk"]), upgraded.launcher(keys["launcher"])
        still_logged_in, second = upgraded.http(cookies=release.facts["cookies"]), upgraded.logged_in("approver-2")
        assert clerk.call("put", key="waiting", value=2**63 - 1).approval == requests["waiting"]
        for name in ("revoked_key", "waiting", "consent"):
            submit(still_logged_in, f"/approvals/{requests[name]}/", decision="approve")
        submit(second, f"/approvals/{requests['half_approved']}/", decision="approve")
        for name in ("approved", "waiting", "half_approved"):
            assert clerk.wait(requests[name]).decision["state"] == "done", name
        assert upgraded.agent(oauth["tokens"]["access_token"]).wait(requests["consent"]).decision["state"] == "done"

        upgraded.agent(runs["open"]["key"]).call("remove", key="open_2")
        opened = launcher.post(f"/api/runs/{runs['open']['id']}/finish").json()
        assert [step["tool"] for step in opened["actions"]] == ["put", "remove"]
        submit(second, f"/approvals/{runs['planned']['request']}/", decision="approve")
        eventually(lambda: launcher.get(f"/api/runs/{runs['planned']['id']}").json()["state"] == "completed")
        eventually(lambda: upgraded.received("post"))
        upgraded.run(f"approvals approve {requests['waiting']} --as approver-2", status=2)

    assert written(upgraded, "planned_1", "planned_2") == [("planned_1", "new"), ("planned_2", "new")]
    everything = sorted(call["key"] for call in upgraded.received("put", "remove"))
    assert everything == ["approved", "consent", "half_approved", "planned_1", "planned_2", "waiting"]
    assert written(upgraded, "waiting") == [("waiting", 2**63 - 1)]
    [bundle] = upgraded.received("post")
    assert "First message." in bundle["text"] and "Second message." in bundle["text"]
    log = upgraded.report("audit export")
    decided = [e["verdict"] for e in log if (e["kind"], e.get("approval")) == ("release", requests["revoked_key"])]
    assert decided == ["deny"]
    assert differences_from_log() == []
    upgraded.run("audit verify")


def test_after_an_upgrade_oauth_tokens_are_as_good_or_as_spent_as_they_were(upgraded, release):
    oauth = release.facts["oauth"]
    upgraded.set_clock(release.now + timedelta(minutes=1))
    with upgraded.serving():
        assert statuses(upgraded, oauth["tokens"]["access_token"]) == {200}
        for name in ("spent", "revoked"):
            assert statuses(upgraded, oauth[name]["access_token"]) == {401}, name
        assert upgraded.refresh(oauth["revoked_client"], oauth["revoked"])["error"] == "invalid_grant"
        renewed = upgraded.refresh(oauth["client"], oauth["tokens"])
        assert statuses(upgraded, renewed["access_token"]) == {200}
        # A late second use of a refresh token ends its consent.
        assert upgraded.refresh(oauth["client"], oauth["spent"])["error"] == "invalid_grant"
        assert statuses(upgraded, renewed["access_token"]) == {401}


def test_after_an_upgrade_things_expire_when_they_would_have(upgraded, release):
    keys, requests, oauth = (release.facts[name] for name in ("keys", "requests", "oauth"))
    upgraded.set_clock(release.now + timedelta(hours=25))
    with upgraded.serving():
        for key in (keys["rotated"], oauth["tokens"]["access_token"], release.facts["runs"]["open"]["key"]):
            assert statuses(upgraded, key) == {401}, key
        clerk = upgraded.agent(keys["clerk"])
        assert clerk.wait(requests["waiting"]).decision["state"] == "expired"
        clerk.call("screen", party="Acme", status="clear")
        assert clerk.call("pay", party="Acme", amount=100).verdict == "allow"


def test_after_a_restore_nothing_unfinished_is_sent_and_clients_log_in_again(restored, release):
    keys, requests, runs, oauth = (release.facts[name] for name in ("keys", "requests", "runs", "oauth"))
    restored.set_clock(release.now + timedelta(minutes=31))
    assert restored.report("approvals list --json") == []
    with restored.serving():
        clerk, launcher = restored.agent(keys["clerk"]), restored.launcher(keys["launcher"])
        for name in ("approved", "waiting", "half_approved"):
            assert clerk.wait(requests[name], seconds=0).decision["state"] == "unknown", name
        plan = launcher.get(f"/api/runs/{runs['planned']['id']}").json()
        assert (plan["state"], [step["state"] for step in plan["actions"]]) == ("interrupted", ["unknown"] * 2)
        assert statuses(restored, oauth["tokens"]["access_token"]) == {401}

        request = clerk.call("put", key="done", value="after").approval
        submit(restored.logged_in("approver-1"), f"/approvals/{request}/", decision="approve")
        assert clerk.wait(request).decision["state"] == "done"
    assert restored.received("put", "remove", "post") == [{"key": "done", "value": "after"}]
