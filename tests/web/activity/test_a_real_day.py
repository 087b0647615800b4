"""One day of real calls of every sort, and what each page makes of it."""

import pytest

from gateway.identity.people import find_person
from gateway.models import Approval, AuditEntry
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals.allowances import give
from gateway.runtime.approvals.batches import vote_on_each
from gateway.runtime.approvals.edits import edit
from gateway.runtime.jobs.erasure import erase_run
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state.ballots import ballot
from tests.rig.hooks import Asker
from tests.web.activity.reading import linked, said
from tests.web.plans import words

SCOPES = ["read:store", "write:store", "write:laptop", "read:archive"]
RULES = [
    {"name": "no_root", "tools": ["put"], "when": 'args.key == "root"', "then": "deny"},
    {"name": "scratch", "tools": ["put"], "when": 'args.key == "scratch"', "then": "allow"},
    {"name": "planned", "tools": ["put"], "when": 'args.key.startsWith("step")', "then": "ask"},
    {"name": "spare", "tools": ["get"], "when": 'args.key == "spare"', "then": "deny"},
]


def ballots(*requests):
    return {each: ballot(Approval.objects.get(id=each)) for each in requests}


def live_a_day(site):
    shell = {"server": "laptop", "scopes": ["write:laptop"], "read_when": 'args.command == "ls"'}
    site.apply(
        servers={"laptop": {"client": "example"}},
        tools={"shell": shell, "remove": {"allowances": "1h"}},
        agents={"writer": {"autonomy": "act", "scopes": SCOPES, "used_by": ["staff"]}},
        rules=RULES,
    )
    ada, key = site.user("ada", "approvers"), site.key("writer", person=site.user("bo", "staff"))
    agent, client = site.caller(key=key), Asker(site, key=key)
    for tool in ("echo", "echo", "no_such_tool", "nor_this"):
        agent.call(tool)
    for name in ("root", "scratch"):
        agent.call("put", key=name, value=1)

    assert client.ask("shell", {"command": "ls"})["allow"]
    site.vote(client.ask("shell", {"command": "make"})["approval"], ada)
    assert client.ask("shell", {"command": "make"})["allow"]

    first, second, refused, edited = (agent.call("put", key=name, value=1).approval for name in "abcd")
    assert agent.call("put", key="a", value=1).reason == "joined"
    vote_on_each(ballots(first, second), ada, approve=True, via="web")
    site.vote(refused, ada, approve=False)
    step = Approval.objects.get(id=edited).actions.get().id
    edit(edited, step, ada, {"key": "d", "value": 2}, digest=ballots(edited)[edited], via="web")
    site.vote(edited, ada)

    waiting = agent.call("remove", key="a").approval
    give(Terms(agent="writer", person="bo", tools=("remove",), seconds=60), ada, shown=ballots(waiting), via="web")
    assert agent.call("remove", key="b").reason == "allowance"

    run, run_key = start_run("writer", launcher="test", review="together")
    planner = site.caller(key=run_key)
    for name in ("step 1", "step 2"):
        planner.call("put", key=name, value=1)
    finish_run(run.id, actor="test")
    site.vote(plan := run.approvals.get().id, ada)
    for request in (first, second, edited, waiting):
        assert agent.wait(request).decision["state"] == "done"
    assert site.caller("writer").wait(plan).decision["state"] == "done"
    erase_run(Approval.objects.get(id=edited).run_id, actor="test")


@pytest.mark.slow
def test_every_sort_of_call_is_counted_once_and_each_count_leads_to_just_its_entries(site, auditor):
    live_a_day(site)
    pages, day = site.pages(auditor), AuditEntry.objects.first().at.date().isoformat()

    of_agent = pages.get("/activity/", {"agent": "writer", "day": day})
    tools = said(of_agent.context["tools"])
    assert {name: tools[name] for name in ("put", "remove", "shell", "echo", "")} == {
        "put": [
            "1 allowed by the rule scratch",
            "4 asked a person",
            "2 staged in a plan",
            "1 denied by the rule no_root",
            "1 answered from an earlier call",
            "5 released after approval",
        ],
        "remove": ["1 allowed by an allowance", "1 asked a person", "1 released by an allowance"],
        "shell": [
            "1 allowed as a read",
            "1 asked a person",
            "1 answered from an earlier call",
            "1 released after approval",
        ],
        "echo": ["2 allowed as a read"],
        "": ["2 denied: unknown tool"],
    }
    assert said(of_agent.context["totals"])["Votes on its requests"] == ["5 voted yes", "1 voted no"]
    assert list(tools).index("echo") > list(tools).index("")
    assert "UTC" in words(of_agent) and len(linked(of_agent)) > 18

    of_bo, of_ada = (pages.get("/activity/", {"person": name, "day": day}) for name in ("bo", "ada"))
    assert "3 released after approval" in dict(linked(of_bo)) and "2 staged in a plan" not in dict(linked(of_bo))
    assert list(dict(linked(of_ada))) == [
        *("5 voted yes", "1 voted no", "1 about allowances", "1 about edited arguments")
    ]
    everyone = pages.get("/activity/", {"day": day})
    assert {"writer", "ada", "bo"} <= said(everyone.context["listed"]).keys() and linked(everyone)

    by_tool, by_rule = pages.get("/activity/tools/"), pages.get("/activity/rules/")
    assert said(by_tool.context["uses"])["put"] == ["1 allowed", "6 asked", "1 denied"]
    assert [use.name for use in by_tool.context["uses"] if not use.last] == ["get"]
    assert said(by_rule.context["uses"]) == {
        "no_root": ["1 denied"],
        "scratch": ["1 allowed"],
        "planned": ["2 asked beside another reason"],
        "spare": [],
    }
    assert [use.name for use in by_rule.context["uses"] if not use.last] == ["spare"]
    for page in (by_tool, by_rule, pages.get("/agents/writer/"), pages.get("/tools/put/")):
        assert linked(page)
    assert "writer1 of its 4 scopes read:archive never used" in words(pages.get("/activity/scopes/"))

    answers = {each.tool: each for each in pages.get("/activity/requests/").context["rows"]}
    assert answers["put"].in_words == [("approved", 3), ("approved after an edit", 1), ("rejected", 1)]
    assert answers["remove"].in_words == [("approved by giving an allowance", 1)]
    assert (answers["put"].yes_percent, answers["shell"].yes_percent) == (80, 100)
    assert "5 requests 80% yes" in words(pages.get("/tools/put/"))

    denial = site.entries(verdict="deny")[-1]
    entry = pages.get(f"/audit/{denial['seq']}/").text
    for link in (
        f"/policy/{denial['policy']}/whole/?name=no_root",
        f"day={day}&amp;agent=writer",
        f"day={day}&amp;person=bo",
    ):
        assert link in entry
    assert site.pages(find_person("ada")).get("/activity/requests/").status_code == 403
