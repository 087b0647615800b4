"""Would this call be allowed? It asks `decide` alone, so nothing is sent, charged or logged."""

from dataclasses import replace

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from gateway.models import Run
from gateway.policy.controls.approvers import quorums_for
from gateway.policy.decide import decide, mend
from gateway.policy.decisions import Ask, Call, Decision, Deny, Facts, RunFacts
from gateway.policy.values import JsonObject, flaw
from gateway.runtime.state.runs import run_facts
from gateway.runtime.state.stored_history import StoredHistory
from gateway.web.approvals.editing import JsonArgument
from gateway.web.roles import Viewer, page


class TrialForm(forms.Form):
    agent = forms.ChoiceField()
    tool = forms.ChoiceField()
    arguments = JsonArgument({})
    person = forms.CharField(required=False, max_length=150, help_text="Optional: the user in whose name it is made")
    labels = forms.CharField(required=False, max_length=2000, help_text="Optional, such as: untrusted, private")
    run = forms.CharField(
        required=False, max_length=24, help_text="Optional: a run's id. Its labels and earlier calls then count."
    )

    def __init__(self, data: QueryDict | None, viewer: Viewer, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        self._viewer = viewer
        for name, known in (("agent", viewer.policy.snapshot.agents), ("tool", viewer.policy.snapshot.tools)):
            self.fields[name] = forms.ChoiceField(choices=[(each, each) for each in sorted(known)])

    def clean_arguments(self) -> JsonObject:
        arguments = self.cleaned_data["arguments"]
        if not isinstance(arguments, dict):
            raise forms.ValidationError('Arguments are a JSON object, such as {"key": "a"}.')
        if fault := flaw(arguments, depth=settings.GOVSITE_MAX_JSON_DEPTH):
            raise forms.ValidationError(f"No agent could send this: {fault}.")
        return arguments

    def clean_person(self) -> str:
        person: str = self.cleaned_data["person"]
        if person and not self._viewer.policy.may_use(person, self.cleaned_data.get("agent", "")):
            raise forms.ValidationError("Nobody of this name is in a group that may use the agent (its used_by).")
        return person

    def clean_run(self) -> RunFacts:
        if not (run_id := self.cleaned_data["run"]):
            return RunFacts()
        # Verdicts would let someone guess at what the run has read.
        if not self._viewer.auditor:
            raise forms.ValidationError("Only an auditor can try a call in a real run. Give its labels instead.")
        if (run := Run.objects.filter(id=run_id).first()) is None:
            raise forms.ValidationError("No run has this id. Copy it from the run's page.")
        if run.agent != self.cleaned_data.get("agent"):
            raise forms.ValidationError(f"This run belongs to {run.agent}. Choose that agent.")
        return run_facts(run, self._viewer.policy)

    def decision(self) -> Decision:
        given, policy = self.cleaned_data, self._viewer.policy
        labels = sorted({*given["run"].labels, *given["labels"].replace(",", " ").split()})
        run = replace(given["run"], labels=labels, person=given["person"] or given["run"].person)
        facts = Facts(now=timezone.now(), run=run, history=StoredHistory(policy))
        call = Call(given["agent"], given["tool"], given["arguments"])
        return decide(policy, mend(policy, call, depth=settings.GOVSITE_MAX_JSON_DEPTH), facts)


@require_http_methods(["GET", "HEAD", "POST"])
@page(lambda viewer: viewer.oversees)
def trial(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """It takes a POST only to keep arguments out of addresses, and so out of access logs."""
    initial = {name: request.GET.get(name, "") for name in ("agent", "tool", "run")}
    form = TrialForm(request.POST if request.method == "POST" else None, viewer, initial)
    decision = form.decision() if form.is_valid() else None
    context: dict[str, object] = {"form": form, "decision": decision, "outcome": decision and _outcome(decision)}
    if isinstance(decision, Ask):
        tool = decision.tool.spec
        context["quorums"] = quorums_for(tool.approvers, tool.quorum, decision.questions).items()
    return TemplateResponse(request, "pages/trial.html", context, status=400 if form.errors else 200)


def _outcome(decision: Decision) -> str:
    if isinstance(decision, Deny):
        return "be denied"
    if isinstance(decision, Ask):
        return "wait for a person"
    return "join a bundle" if decision.queued else "run at once"
