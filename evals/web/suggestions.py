"""The page for `govsite policy suggest`.

Replays of a long log take seconds of processor time, so the command runs in a process of its own, one at a time.
"""

import json
import subprocess
import sys
import threading

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_http_methods

from evals.suggesting.cases import suite_of
from gateway.policy.values import JsonObject
from gateway.refusals import Refused
from gateway.web.roles import Viewer, page

# A proxy is asked to allow a reply this long.
SECONDS = 45
_working = threading.Lock()


class WindowForm(forms.Form):
    since = forms.ChoiceField(
        label="Go by the approvals of",
        label_suffix="",
        choices=[("30d", "The last 30 days"), ("7d", "The last 7 days"), ("1d", "The last day"), ("", "All time")],
        initial="30d",
        required=False,
    )


# For auditors, as suggestions quote every group's arguments.
@require_http_methods(["GET", "HEAD", "POST"])
@page(lambda viewer: viewer.auditor)
def suggestions(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = WindowForm(request.POST if request.method == "POST" else None)
    context: JsonObject = {"form": form}
    try:
        context["findings"] = _findings(form.cleaned_data["since"]) if form.is_valid() else None
    except Refused as refusal:
        return TemplateResponse(request, "evals/suggestions.html", context | {"problem": str(refusal)}, status=409)
    return TemplateResponse(request, "evals/suggestions.html", context, status=400 if form.errors else 200)


def _findings(since: str) -> JsonObject:
    if not _working.acquire(blocking=False):
        raise Refused("Suggestions are being worked out for someone already. Try again in a moment.")
    command = [
        sys.executable,
        "-P",
        "-m",
        "govsite",
        "policy",
        "suggest",
        "--json",
        *(["--since", since] * bool(since)),
    ]
    remedy = "Run govsite policy suggest on the gateway's host"
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=SECONDS, check=True)
    except subprocess.TimeoutExpired:
        raise Refused(f"The log is too long to replay in {SECONDS} seconds. {remedy}.") from None
    except (subprocess.CalledProcessError, OSError):
        raise Refused(f"The suggestions could not be worked out. {remedy} to see why.") from None
    finally:
        _working.release()
    findings: JsonObject = json.loads(done.stdout)
    for each in findings["suggestions"]:
        each["suite"] = suite_of(each["cases"])
    return findings
