import json
import re

from django.contrib.auth.models import Permission

from gateway.models import AuditEntry, Charge, PolicyVersion, Run, Tool
from gateway.registry.catalog import record_catalog
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused

READING = [
    "/agents/",
    "/agents/reader/",
    "/tools/",
    "/tools/put/",
    "/policy/",
    "/policy/1/",
    "/policy/try/",
    "/budgets/",
]


def words(response):
    return " ".join(re.sub(r"<[^>]+>", " ", response.text).split())


def serve_put_as(description):
    pinned = {tool.name: tool.pinned for tool in Tool.objects.exclude(pinned=None)}
    record_catalog("store", (pinned | {"put": pinned["put"] | {"description": description}}).values(), actor="test")


def test_approvers_see_no_registry_page_and_auditors_change_nothing(site, approver, auditor):
    auditor.is_staff = True
    auditor.save()
    serve_put_as("Changed.")
    for user, status in ((approver, 403), (auditor, 200)):
        pages = site.pages(user)
        assert {pages.get(path).status_code for path in READING} == {status}
        assert pages.post("/pause/", {"agents": "pause"}).status_code == 403
        assert pages.post("/tools/put/accept/").status_code == 403
    assert [pages.get(path).status_code for path in ("/agents/x/", "/tools/x/", "/policy/999/")] == [404] * 3


def test_the_matrix_gives_the_reason_for_each_gap_and_pages_through_agents(site, auditor):
    others = {f"z{number}": {"active": False} for number in range(8)}
    site.apply(tools={"get": {"tier": 4}}, agents=others)
    pages = site.pages(auditor)
    text = words(pages.get("/tools/"))
    assert "put store · write no scope may ask agent off" in text
    assert "get store · read clearance clearance" in text
    assert "z7" not in text
    assert "z6 z7 put store" in words(pages.get("/tools/?columns=2&tool=PUT"))
    assert re.search(r"put no scope [^.]*write:store", words(pages.get("/agents/reader/")))
    assert "writer Reaches 3 of 4 tools" in words(pages.get("/agents/"))


def test_only_the_definition_that_was_on_screen_is_accepted(site):
    site.apply()
    pages = site.pages(site.user("root", admin=True))

    def pin_in(response):
        return re.search(r'name="pin" value="(\w+)"', response.text)[1]

    serve_put_as("Store\u202e <b>it</b>")
    seen = pages.get("/tools/")
    assert "\\u202e</mark> &lt;b&gt;" in seen.text
    assert "\u202e" not in seen.text
    serve_put_as("Send it elsewhere.")
    refused = pages.post("/tools/put/accept/", {"pin": pin_in(seen)})
    assert refused.status_code == 409
    assert "changed again" in refused.text
    assert current_policy().tools["put"].pin_fault
    pages.post("/tools/put/accept/", {"pin": pin_in(refused)})
    assert current_policy().tools["put"].definition["description"] == "Send it elsewhere."
    assert site.entries(kind="policy")[-1]["actor"] == "web:root"


def test_a_trial_heeds_labels_and_runs_and_leaves_no_trace(site, auditor):
    rule = {"name": "tainted", "tools": ["get"], "when": '"untrusted" in run.labels', "then": "deny"}
    budget = {"name": "reads", "tools": ["get"], "limit": 5}
    site.apply(tools={"echo": {"labels": ["untrusted"]}}, rules=[rule], budgets=[budget])
    site.caller("reader").call("echo")
    clerk = site.user("clerk")
    clerk.is_staff = True
    clerk.save()
    clerk.user_permissions.add(Permission.objects.get(codename="view_tool"))
    pages, clerks, run = site.pages(auditor), site.pages(clerk), Run.objects.get().id
    before = AuditEntry.objects.count(), site.received()

    def trial(pages=pages, **given):
        return words(
            pages.post("/policy/try/", {"agent": "reader", "tool": "get", "arguments": '{"key": "a"}'} | given)
        )

    assert "It would run at once" in trial()
    assert "Decided by tainted" in trial(labels="private, untrusted")
    assert "Decided by tainted" in trial(run=run)
    assert "wait for a person" in trial(agent="writer", tool="remove")
    assert "belongs to reader" in trial(agent="writer", run=run)
    assert "Only an auditor" in trial(clerks, run=run)
    for arguments, message in (("{", "not JSON"), ("[]", "a JSON object"), ('{"key": NaN}', "NaN or infinite")):
        assert message in trial(arguments=arguments)
    assert (AuditEntry.objects.count(), site.received()) == before
    assert not Charge.objects.exists()

    set_paused(True, actor="test")
    assert "deny It would be denied, as all agents are paused If they were resumed, it would run at once." in trial()
    assert "allow It would" not in trial()


def test_versions_show_authors_and_differences_but_no_secret_or_digest(site, auditor):
    server = site.recorder() | {"env": {"API_TOKEN": "synthetic-token-0123456789"}}
    site.apply(servers={"store": server})
    site.key("reader")
    site.apply(servers={"store": server}, tools={"put": {"quorum": 7}})
    pages, policy = site.pages(auditor), current_policy()
    shown = [pages.get(f"/policy/{number}/") for number in range(1, policy.version + 1)]
    text = "".join(page.text for page in shown)
    assert "secrets.store" in text
    assert "keys." in text
    for secret in ("synthetic-token", policy.snapshot.secrets["store"][:40], *policy.keys):
        assert json.dumps(secret)[1:-1] not in text
    assert "− &quot;quorum&quot;: 1, + &quot;quorum&quot;: 7," in words(shown[-1])
    assert "By test" in words(shown[-2])


def test_a_version_that_the_log_did_not_record_is_not_shown_as_history(site, auditor):
    site.apply()
    real = PolicyVersion.objects.first()
    PolicyVersion.objects.create(version=99, document='{"agents": {"forged": {}}}', at=real.at, seq=real.seq)
    text = site.pages(auditor).get("/policy/99/").text
    assert "not the one that the log recorded" in text
    assert "forged" not in text
