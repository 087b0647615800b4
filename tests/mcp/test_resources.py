import json

import pytest
from django.core.management import CommandError

from gateway.models import Payload, Run
from gateway.registry.in_force import current_policy
from gateway.registry.pausing import set_paused
from gateway.runtime.runs.task_runs import start_run
from tests.rig.libraries import OPEN, library, read
from tests.rig.serving import eventually

PHONES = {"patterns": [r"555-\d{4}"]}
LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"}


def text(answer):
    return answer["contents"][0]["text"]


def prompt(caller, name):
    return caller.request("prompts/get", {"name": name})


def complete(caller, **ref):
    ref["type"] = "ref/resource" if "uri" in ref else "ref/prompt"
    return caller.request("completion/complete", {"ref": ref, "argument": {"name": "id", "value": ""}})


def view(caller):
    """All that an agent can learn of the server `a`."""
    lists = [caller.request(method)[items] for method, items in LISTS.items()]
    return [*lists, read(caller, "note://a"), prompt(caller, "a"), complete(caller, name="a")]


def test_a_read_is_logged_labelled_and_redacted_and_the_server_cannot_speak_for_the_gateway(site):
    site.apply(servers={"a": library(site, "a", OPEN | {"labels": ["private"]}, env={"TOKEN": "synthetic-token-1"})})
    reader = site.caller("reader")
    answer = read(reader, "note://secret")
    assert text(answer) == "token [secret]" and answer.get("ttlMs", 0) == 0
    [call], [outcome] = site.entries(kind="call"), site.entries(kind="outcome")
    assert (call["tool"], call["method"], call["labels"]) == ("a:resources/read", "resources/read", ["private"])
    assert answer.decision["seq"] == call["seq"] == outcome["call"]
    assert Run.objects.get().labels == ["private"]
    assert read(reader, "note://none")["error"]["code"] == -32002
    assert "unusable" in read(reader, "note://malformed")["error"]["message"]
    assert reader.call("a:resources/read", uri="note://a")["error"]["message"].startswith("Unknown tool")
    assert len(site.received("a")) == 3

    pages = site.pages(site.user("ada", admin=True))
    for path in ("/audit/", f"/audit/{call['seq']}/", f"/runs/{call['run']}/"):
        assert "a:resources/read" in pages.get(path).text


def test_what_is_hidden_looks_like_what_does_not_exist_and_the_log_has_the_reason(site):
    site.apply(agents={"cleared": OPEN | {"clearance": 4}})
    reader, cleared = site.caller("reader"), site.caller("cleared")
    absent = view(reader)
    assert absent[:3] == [[], [], []] and all("error" in answer for answer in absent[3:])
    for caller, settings, more, reason in [
        (reader, None, {}, "unknown_tool"),
        (reader, {"tier": 1}, {}, "missing_scope"),
        (reader, {"scopes": ["read:other"]}, {}, "missing_scope"),
        (reader, OPEN, {"active": False}, "tool_inactive"),
        (reader, OPEN | {"tier": 4}, {}, "clearance"),
        (cleared, OPEN | {"tier": 4}, {}, "cannot_wait"),
        (reader, {"scopes": ["write:commitment"]}, {}, "forbidden_scope"),
    ]:
        site.apply(servers={"a": library(site, "a", settings, **more)}, agents={"cleared": OPEN | {"clearance": 4}})
        assert view(caller) == absent
        assert [entry["reason"] for entry in site.entries(kind="call")[-3:]] == [reason] * 3
    assert site.received("a") == []


def test_nothing_is_sent_for_a_narrowed_run_a_paused_agent_or_a_rule_that_would_ask(site):
    site.apply(servers={"a": library(site, "a")})
    narrowed = site.caller(key=start_run("reader", launcher="test", tools=["echo"])[1])
    assert view(narrowed)[:3] == [[], [], []]
    assert site.entries(kind="call")[-1]["reason"] == "outside_run"

    reader = site.caller("reader")
    set_paused(True, actor="test")
    for answer in (read(reader, "note://a"), reader.request("prompts/list"), complete(reader, name="a")):
        assert "paused" in answer["error"]["message"]
    set_paused(False, actor="test")

    site.apply(servers={"a": library(site, "a")}, rules=[{"name": "all", "when": "true", "then": "ask"}])
    decision = read(reader, "note://a")["error"]["data"]["govsite/decision"]
    assert (decision["verdict"], decision["reason"], decision["rule"]) == ("deny", "cannot_wait", "all")
    assert site.received("a") == []


def test_the_first_server_in_reach_by_name_wins_and_no_other_learns_what_was_asked(site):
    hidden, labelled = library(site, "a", OPEN | {"tier": 4}), library(site, "b", OPEN | {"labels": ["b"]})
    site.apply(servers={"c": library(site, "c"), "b": labelled, "a": hidden}, agents={"reader": {"clearance": 4}})
    reader = site.caller("reader")
    assert [text(read(reader, uri)) for uri in ("note://c", "c://7")] == ["only c", "made by c"]
    assert prompt(reader, "c")["messages"][0]["content"]["text"] == "c"
    assert complete(reader, uri="c://{id}")["completion"]["values"][0] == "c"
    assert read(reader, "note://a")["error"]["message"] == read(reader, "note://z")["error"]["message"]
    assert all(each["method"].endswith("/list") for each in site.received("b"))
    assert Run.objects.get().labels == []

    assert text(read(reader, "note://shared")) == "from b"
    listed = [(each["uri"], each["name"]) for each in reader.request("resources/list")["resources"]]
    assert listed[:2] == [("note://shared", "b"), ("note://b", "b")] and listed[4:] == [("note://c", "c")]
    assert [each["name"] for each in reader.request("prompts/list")["prompts"]] == ["greet", "b", "c"]
    assert site.received("a") == []


def test_a_server_that_is_down_does_not_hand_its_uris_to_the_next(site):
    down = library(site, "a") | {"command": [str(site.folder / "missing")]}
    site.apply(servers={"a": down, "b": library(site, "b")})
    reader = site.caller("reader")
    assert "Nothing was sent" in read(reader, "note://shared")["error"]["message"]
    assert site.received("b") == []
    assert len(reader.request("prompts/list")["prompts"]) == 2


def test_a_search_sets_no_label_so_it_passes_on_none_of_the_servers_words(site):
    settings = OPEN | {"labels": ["untrusted"], "mask": PHONES}
    site.apply(servers={"a": library(site, "a", settings, env={"FAILING": "Dial 555-0100"}), "b": library(site, "b")})
    reader = site.caller("reader")
    for answer in (read(reader, "note://b"), prompt(reader, "b"), complete(reader, name="b")):
        assert "Server a" in answer["error"]["message"] and "Dial" not in json.dumps(answer)
    assert Run.objects.get().labels == []
    assert [entry["status"] for entry in site.entries(kind="outcome")] == ["failed"] * 3
    assert sum("Dial [masked]" in body for body in Payload.objects.values_list("body", flat=True)) == 3


def test_a_mask_leaves_the_protocols_own_keys_in_a_list_and_drops_what_it_cannot_read(site):
    mask = {"fields": ["name", "uri"], "patterns": [r"\d{2,}", "record|listed|prompts"]}
    site.apply(servers={"a": library(site, "a", OPEN | {"mask": mask}), "b": library(site, "b", OPEN | {"tier": 1})})
    reader, phone = site.caller("reader"), "[masked]-[masked]"
    resources, templates, prompts = (reader.request(method)[items] for method, items in LISTS.items())
    assert resources[0] == {"uri": "note://shared", "name": "a", "description": f"Call {phone}.", "size": 70}
    assert [each["uri"] for each in resources if each["name"] == "a"] == ["note://shared", "note://a", "note://secret"]
    assert templates[0] == {"uriTemplate": "a://{id}", "name": "a"}
    assert [each["name"] for each in prompts] == ["greet", "a", "b"]
    assert prompts[0]["arguments"] == [{"name": "who", "description": f"Such as {phone}", "required": True}]
    assert text(read(reader, "note://b")) == "only b"


def test_an_answer_of_a_form_that_the_mask_does_not_know_is_withheld_and_logged(site):
    site.apply(servers={"a": library(site, "a", OPEN | {"mask": PHONES})})
    assert "withheld" in read(site.caller("reader"), "note://odd")["error"]["message"]
    assert len(site.entries(kind="outcome")) == 1


def test_requests_use_up_a_budget_and_the_rate_limit(site):
    budgets, agents = [{"name": "few", "per": "agent", "limit": 2}], {"reader": {"calls_per_minute": 4}}
    site.apply(servers={"a": library(site, "a")}, budgets=budgets, agents=agents)
    reader = site.caller("reader")
    for _ in range(2):
        read(reader, "note://a")
        reader.request("prompts/list")
        complete(reader, name="a")
    decided = [(entry["verdict"], entry.get("rule") or entry["reason"]) for entry in site.entries(kind="call")]
    assert decided == [("allow", "read")] * 2 + [("deny", "few")] * 2 + [("deny", "rate_limited")] * 2
    assert [each["method"] for each in site.received("a")] == ["resources/read", "prompts/list"]


def test_a_completion_cannot_reach_prompts_by_way_of_resources(site):
    site.apply(servers={"a": library(site, "a", None, resources=OPEN)})
    ref = {"type": "ref/prompt", "name": "greet", "uri": "a://{id}"}
    answer = site.caller("reader").request("completion/complete", {"ref": ref, "argument": {"name": "x", "value": ""}})
    assert answer["error"]["message"] == "Unknown prompt: greet" and site.received("a") == []


def test_every_kind_of_answer_is_masked_or_withheld(site):
    server = library(site, "a", OPEN | {"mask": PHONES})
    site.apply(servers={"a": server | {"resources": OPEN | {"mask": PHONES | {"fields": ["tax_id"]}}}})
    reader = site.caller("reader")
    assert json.loads(text(read(reader, "note://record"))) == {"tax_id": "[masked]", "phone": "[masked]"}
    assert "binary" in read(reader, "note://picture")["error"]["message"]
    assert "plain text" in read(reader, "note://a")["error"]["message"]
    assert reader.request("resources/list")["resources"][0]["description"] == "Call [masked]."
    assert prompt(reader, "greet")["messages"][0]["content"]["text"] == "a says call [masked]"
    assert complete(reader, name="greet")["completion"] == {"values": ["a"]}
    assert complete(reader, uri="a://{id}")["completion"] == {"values": []}
    assert not any("555-0100" in body for body in Payload.objects.values_list("body", flat=True))


def test_the_settings_survive_export_and_a_draft_is_replayed_on_their_entries(site):
    site.apply(servers={"a": library(site, "a", OPEN | {"tier": 2, "labels": ["private"], "mask": PHONES})})
    read(site.caller("reader"), "note://a")
    # The gateway registers the server's own tools in the background, which makes a version.
    eventually(lambda: any(tool.server == "a" for tool in current_policy().snapshot.tools.values()))
    version, path = current_policy().version, site.folder / "exported.yaml"
    path.write_text(exported := site.command("policy", "export"))
    site.command("policy", "apply", path)
    assert current_policy().version == version and exported.count("tier: 2") == 2
    assert "a:resources/read" not in site.command("policy", "replay", path, "--json")
    path.write_text(exported.replace("tier: 2", "tier: 4"))
    assert "a:resources/read" in site.command("policy", "replay", path, "--json")
    with pytest.raises(CommandError, match=r"servers\.a\.resources\.mask"):
        site.apply(servers={"a": library(site, "a", OPEN | {"mask": {"patterns": ["("]}})})
