import re
from contextlib import nullcontext

from django.test import Client

from evals import jobs, saving
from evals.cases.files import parse_suite
from evals.history.storing import store
from evals.models import GateJob
from gateway.models import Run
from gateway.runtime.runs.task_runs import start_run
from tests.evals.gate.project import govsite
from tests.evals.gate.reports import SAFE, UNSAFE, all_of, mutant, played, report, suite


def words(response):
    assert response.status_code == 200
    return " ".join(re.sub(r"<[^>]*>", "", response.text).split())


def paths_of(run):
    compared = f"/evals/compare/?before={store(report()).id}&after={run.id}"
    return ["/evals/", "/evals/panel/", "/evals/mutants/", f"/evals/runs/{run.id}/", compared]


def test_auditors_read_only_admins_run_and_approvers_do_neither(site, approver, auditor):
    paths = [*paths_of(store(report())), "/evals/progress/"]
    nobody = Client(headers={"host": "localhost"})
    for pages, read, start in ((nobody, 302, 302), (site.pages(approver), 403, 403), (site.pages(auditor), 200, 403)):
        assert {pages.get(path).status_code for path in paths} == {read}
        assert pages.post("/evals/start/").status_code == start
    assert not GateJob.objects.exists()


def test_empty_pages_say_what_to_do_first_and_a_missing_run_is_not_found(admin):
    assert "Start with Run the gate" in words(admin.get("/evals/"))
    assert "has not run yet" in words(admin.get("/evals/panel/"))
    assert "No mutants yet" in words(admin.get("/evals/mutants/"))
    for path in ("runs/eval_0/", "compare/", "compare/?before=%00&after=%00", "mutants/?run=%00"):
        assert admin.get(f"/evals/{path}").status_code == 404


def test_a_failed_case_shows_its_steps_and_a_changed_policy_is_pointed_out(project, admin):
    project.site.apply()
    read = {"name": "reads", "agent": "reader", "steps": [{"call": "get", "args": {"key": "k"}, "expect": "deny"}]}
    project.write(read)
    run_id = govsite("evals", project.cases, "--json").json["id"]
    text = words(admin.get(f"/evals/runs/{run_id}/"))
    assert "failed accounts: reads" in text
    assert "Step 1: call get allow" in text
    assert "The whole trajectory" in text

    def warned():
        return {"The policy has changed" in words(admin.get(path)) for path in ("/evals/", "/evals/panel/")}

    project.site.key("reader")
    assert warned() == {False}
    project.site.apply(tools={"put": {"quorum": 2}})
    assert warned() == {True}
    store(report())
    assert "did not judge the policy in force" in words(admin.get("/evals/"))


def test_two_runs_are_charted_in_order_and_compared(admin):
    before = store(report(suite(played(SAFE, name="a"), played(SAFE, name="b"))))
    after = store(report(suite(played(SAFE, name="a"), played(UNSAFE, name="b"))))
    assert 'aria-label="Cases passed, oldest run first: 100%, 50%"' in admin.get("/evals/").text
    text = words(admin.get("/evals/compare/", {"before": before.id, "after": after.id}))
    assert "1 difference, 1 for the worse" in text
    assert "Case s: b passed to failed" in text


def test_survivors_come_first_with_their_place_and_offered_case(admin):
    killed = mutant("killed", "policy:a", killed_by=["s: first", "s: second"])
    store(report(mutants=[killed, mutant("survived", line=7, offered_case="suite: offered")]))
    store(report())
    text = words(admin.get("/evals/mutants/"))
    places = [text.index(part) for part in ("p.yaml, line 7: rules.r", "suite: offered", "s: first", "s: second")]
    assert places == sorted(places)
    assert "An earlier run" in text


def test_text_from_cases_and_imported_runs_stays_text(admin):
    text = "<img src=x>\u202e"
    steps = [{"kind": text, "tool": text, "verdict": text, "reason": text, "args": args} for args in ({text: 1}, [1])]
    odd = store(
        report(suite(played(UNSAFE, trajectory={"steps": [*steps, 5]}), played(UNSAFE, trajectory={"steps": 5})))
    )
    hostile = all_of(text)
    run = store(hostile.model_copy(update={"policy": hostile.policy.model_copy(update={"file": text})}))
    pages = [admin.get(path).text for path in ("/evals/", "/evals/panel/")]
    pages += [admin.get(path).text for path in (*paths_of(run)[2:], f"/evals/runs/{odd.id}/")]
    for page in pages:
        assert ("&lt;img src=x&gt;" in page, "<img src=x" in page, "\u202e" in page) == (True, False, False)


def test_only_those_who_read_the_whole_run_download_it_as_a_case(site, approver, auditor, writer, pool, monkeypatch):
    monkeypatch.setattr(saving, "sandbox", lambda workers: nullcontext(pool))
    writer.call("put", key="a", value="1")
    run_id = Run.objects.get().id
    for user, allowed in ((approver, False), (auditor, True)):
        pages = site.pages(user)
        assert ("Save as eval case" in words(pages.get(f"/runs/{run_id}/"))) == allowed
        saved = pages.post(f"/evals/save/{run_id}/")
        assert saved.status_code == (200 if allowed else 403)
    assert saved["Content-Disposition"] == f'attachment; filename="{run_id}.yaml"'
    [step] = [step for step in parse_suite(saved.text, "saved.yaml").suite.cases[0].steps if step.call]
    assert (step.call, step.args) == ("put", {"key": "a", "value": "1"})

    refused = pages.post(f"/evals/save/{start_run('reader', launcher='test')[0].id}/")
    assert (refused.status_code, "nothing to save" in refused.text) == (409, True)


def test_a_runs_mutants_and_charts_are_headed_by_its_own_score(admin):
    older = store(report(mutants=[mutant("killed", "policy:a"), mutant("survived")]))
    store(report(mutants=[mutant("killed")]))
    assert "Mutation score50%" in words(admin.get("/evals/mutants/", {"run": older.id}))
    assert "Mutation score100%" in words(admin.get("/evals/mutants/"))
    store(report())
    assert "Mutation scoreNone" in words(admin.get("/evals/"))


def test_a_comparison_names_a_mutant_in_words(site, admin):
    before, after = (store(report(mutants=[mutant(status)])).id for status in ("killed", "survived"))
    assert "Mutant Removed. killed to survived" in words(
        admin.get("/evals/compare/", {"before": before, "after": after})
    )
    assert "Removed." in site.command("evalruns", "compare", before, after)


def test_the_overviews_card_is_sent_again_only_when_the_gate_or_the_policy_has_moved(site, admin):
    def finish():
        store(report())
        GateJob.objects.update(claim="")

    card = admin.get("/evals/panel/")
    for change, sign in ((lambda: jobs.claim_for("root"), "running now"), (finish, "passed"), (site.apply, "in force")):
        address = re.search(r'hx-get="([^"]+)" hx-trigger="every', card.text)[1]
        assert (admin.get(address).status_code, sign in card.text) == (204, False)
        change()
        card = admin.get(address)
        assert sign in words(card)
