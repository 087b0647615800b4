import json
from html import unescape

from gateway.audit.log import Kind, locked_log
from gateway.audit.policy_versions import document_digest
from gateway.models import PolicyVersion
from gateway.policy.file.parsing import parse_policy
from gateway.registry.in_force import current_policy
from tests.web.plans import words

RULE = {"name": "no_drafts", "tools": ["put"], "when": 'args.key == "<b>draft</b>"', "then": "deny"}


def downloaded(pages, number):
    return pages.get(f"/policy/{number}/policy.yaml").text


def test_an_old_version_is_shown_whole_as_it_stood_with_no_secret(site, auditor):
    server = site.recorder() | {"env": {"API_TOKEN": "synthetic-token-0123456789"}}
    site.apply(servers={"store": server}, rules=[RULE], lists={"payees": ["Acme"]}, tools={"put": {"quorum": 7}})
    site.key("reader")
    ada = site.user("ada", "approvers")
    old, exported = current_policy(), site.command("policy", "export")
    site.apply(agents={"newcomer": {}})
    pages, path = site.pages(auditor), f"/policy/{old.version}/whole/"

    page = pages.get(path)
    text = unescape(words(page))
    for part in (RULE["when"], "quorum: 7", 'payees ["Acme"]', 'approvers ["ada"]', "agent: reader", "inputSchema"):
        assert part in text
    assert f"until version {old.version + 1}" in text
    assert "newcomer" not in text and "<b>" not in page.text
    assert "API_TOKEN: <stored>" in text
    for secret in ("synthetic-token", old.snapshot.secrets["store"][:40], *old.keys):
        assert secret not in text
    assert downloaded(pages, old.version) == exported

    assert [item.name for item in pages.get(path, {"name": "DRAFT"}).context["items"]] == ["no_drafts"]
    assert {item.section for item in pages.get(path, {"section": "tools"}).context["items"]} == {"tools"}
    assert pages.get(path, {"section": "secrets"}).status_code == 400
    assert pages.get(f"/policy/{10**30}/whole/").status_code == 404
    assert {site.pages(ada).get(each).status_code for each in (path, "/policy/1/policy.yaml")} == {403}


def test_a_version_that_the_release_stored_whole_opens_and_shows_no_secret(site, auditor):
    server = {"command": ["serve", "--api-key", "synthetic-token-0123456789"]}
    stored = {"servers": {"old": server}, "tools": {"fetch": {"server": "old"}}, "rules": {"r": {"then": "ask"}}}
    pages, document = site.pages(auditor), json.dumps(stored)
    with locked_log() as log:
        seq = log.append(Kind.POLICY, policy=90, policy_digest=document_digest(document))
        PolicyVersion.objects.create(version=90, document=document, at=log.now, seq=seq)
    text, file = words(pages.get("/policy/90/whole/")), downloaded(pages, 90)
    assert "r then: ask" in text and "fetch server: old" in text
    assert list(parse_policy(file, "policy.yaml", max_bytes=10**6).registry.tools) == ["fetch"]
    assert "synthetic-token" not in text + file + pages.get("/policy/90/").text


def test_a_version_that_the_log_did_not_record_is_neither_shown_nor_downloaded(site, auditor):
    site.apply()
    real, pages = PolicyVersion.objects.first(), site.pages(auditor)
    PolicyVersion.objects.create(version=99, document='{"agents": {"forged": {}}}', at=real.at, seq=real.seq)
    for path, status in (("/policy/99/whole/", 200), ("/policy/99/policy.yaml", 409)):
        page = pages.get(path)
        assert (page.status_code, "forged" in page.text) == (status, False)
        assert "not the one that the log recorded" in page.text
