"""The pages, the commands, the runs API and the agent's reply say the same of every state."""

import html
import json
from datetime import timedelta

import httpx
import pytest
from django.core.management import CommandError
from django.utils import timezone

from gateway.models import Action, Approval, Run
from gateway.runtime.wording.actions import of_action
from gateway.runtime.wording.agents import describe
from gateway.runtime.wording.requests import of_request
from gateway.runtime.wording.runs import of_run
from gateway.runtime.wording.words import Tone

# By state and undo: the word, its tone, and what both people and the agent must be told.
ACTIONS = {
    ("staged", ""): ("staged", "open", "has not run", "Nothing has run"),
    ("waiting", ""): ("waiting", "open", "has not run", "Nothing has run"),
    ("queued", ""): ("queued", "open", "not been sent", "has not run"),
    ("bundled", ""): ("bundled", "open", "not been sent", "will be delivered"),
    ("sending", ""): ("sending", "open", "has been sent", "is running"),
    ("done", ""): ("done", "good", "ran once", "has run"),
    ("failed", ""): ("failed", "bad", "did not succeed", "failed"),
    ("unknown", ""): ("unknown", "doubt", "may have run", "may have run"),
    ("unreported", ""): ("unreported", "neutral", "let through", "let through"),
    ("refused", ""): ("refused", "bad", "did not run", "Nothing has run"),
    ("cancelled", ""): ("cancelled", "neutral", "did not run", "Nothing has run"),
    ("done", "queued"): ("undoing", "open", "undo has not been sent", "has run"),
    ("done", "sending"): ("undoing", "open", "undo has been sent", "has run"),
    ("done", "undone"): ("undone", "good", "since been undone", "since been undone"),
    ("done", "failed"): ("undo_failed", "bad", "undo failed", "has run"),
    ("done", "conflict"): ("undo_conflict", "doubt", "conflict", "has run"),
    ("done", "unknown"): ("undo_unknown", "doubt", "undo may have run", "has run"),
    ("done", "kept"): ("still_applied", "doubt", "not been undone", "has run"),
}
REQUESTS = {"undoing": "rolling_back", "undone": "rolled_back"} | dict.fromkeys(
    ["undo_failed", "undo_conflict", "undo_unknown", "still_applied"], "rollback_incomplete"
)


class Entrances:
    """A task run with one request. The gateway's worker is held, so each state stays as it is set."""

    def __init__(self, site):
        site.apply()
        self.site, self.pages = site, site.pages(site.user("ada", "approvers"))
        headers = {"Authorization": f"Bearer {site.key('writer', launcher=True)}"}
        self.api = site.enter_context(httpx.Client(base_url=site.serve(), headers=headers))
        started = self.api.post("/api/runs").json()
        self.run = started["id"]
        self.request = site.caller(key=started["key"]).call("put", key="a", value=1).approval

    def shows(self, path, wording, *, sentence=True):
        text = html.unescape(self.pages.get(path).text)
        badge = f'class="badge {wording.tone}">{wording.word.replace("_", " ")}<'
        return badge in text and (wording.sentence in text or not sentence)

    def reports(self):
        return self.api.get(f"/api/runs/{self.run}").json(), json.loads(self.command("show", self.run, "--json"))

    def command(self, *arguments):
        return self.site.command("runs", *arguments)


@pytest.fixture
def entrances(site, monkeypatch):
    for look in ("_next_agent", "_needs_sweeping"):
        monkeypatch.setattr(f"gateway.runtime.jobs.worker.Worker.{look}", lambda worker: False)
    return Entrances(site)


@pytest.mark.slow
def test_every_state_of_an_action_is_said_alike(entrances):
    assert [set(column) for column in zip(*ACTIONS, strict=True)] == [set(Action.State), set(Action.Undo)]
    Approval.objects.update(state="approved", decided_by="ada")
    for (state, undo), (word, tone, for_people, for_agent) in ACTIONS.items():
        Action.objects.update(state=state, undo_state=undo, due_at=timezone.now())
        wording = of_action(action := Action.objects.get())
        assert (wording.word, wording.tone, for_people in wording.sentence) == (word, tone, True)
        assert for_agent in describe(action), word
        assert entrances.shows(f"/runs/{entrances.run}/", wording), word
        assert f"{state}  {wording.sentence}" in entrances.command("show", entrances.run)
        for report in entrances.reports():
            assert (report["actions"][0]["state"], report["actions"][0]["wording"]) == (state, wording.as_json())
        if state not in ("staged", "waiting"):
            request = of_request(action.approval)
            assert (request.word, request.sentence) == (REQUESTS.get(word, word), wording.sentence)
            assert entrances.shows(f"/approvals/{entrances.request}/", request), word
            assert entrances.shows("/approvals/?show=history", request, sentence=False), word


@pytest.mark.slow
def test_every_state_of_a_run_is_said_alike(entrances):
    for state, rollback_by in [*((state, "") for state in Run.State.values), ("completed", "ada")]:
        Run.objects.update(state=state, rollback_by=rollback_by)
        wording = of_run(Run.objects.get())
        assert wording.word == ("rollback_incomplete" if rollback_by else state) and wording.tone != Tone.NEUTRAL
        assert entrances.shows(f"/runs/{entrances.run}/", wording)
        assert entrances.shows("/runs/", wording, sentence=False)
        assert f"is {wording.word}. {wording.sentence}".strip() in entrances.command("show", entrances.run)
        assert wording.word in entrances.command("list")
        assert [(each["state"], each["wording"]) for each in entrances.reports()] == [(state, wording.as_json())] * 2


def test_a_request_that_was_not_approved_is_said_alike_even_before_it_is_closed(site, entrances):
    [listed] = json.loads(site.command("approvals", "list", "--json"))
    assert listed["wording"] == {"word": "waiting", "tone": "open", "sentence": "Nothing has run."}
    Approval.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    for state in set(Approval.State.values) - {"approved"}:
        Approval.objects.update(state=state)
        wording = of_request(Approval.objects.get())
        assert wording.word == ("expired" if state == "waiting" else state)
        assert entrances.shows(f"/approvals/{entrances.request}/", wording)
        with pytest.raises(CommandError, match=f"is {wording.word}. {wording.sentence}"):
            site.command("approvals", "show", entrances.request)


def test_a_run_does_not_offer_a_request_that_is_overdue(entrances):
    assert f"can decide {entrances.request}" in entrances.command("finish", entrances.run)
    Approval.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    shown = entrances.command("show", entrances.run)
    assert ("is expired" in shown, "can decide" in shown, "waits" in shown) == (True, False, False)
    for report in entrances.reports():
        assert (report["approval"], report["actions"][0]["wording"]["word"]) == (None, "expired")


def test_nobody_is_quoted_who_did_not_answer():
    found = Action(state="done", detail="ada found that it ran.")
    assert of_action(found).sentence == "It ran once. ada found that it ran."
    assert "server" not in of_action(Action(state="done", hooked=True)).sentence
