from datetime import timedelta

import pytest
from django.utils import timezone

from evals.replay.records import records
from evals.replay.replayer import Replayer
from evals.replay.report import Report
from gateway.models import Run
from gateway.oauth.validator import REUSE_WINDOW
from gateway.registry.in_force import current_policy
from tests.oauth.apps import App
from tests.oauth.test_tokens import let_pass

AGENTS = {"writer": {"used_by": ["staff"], "reset_after": "8h"}, "reader": {"used_by": ["staff"]}}
LABELLED = {"get": {"labels": ["untrusted"]}}


def new_run(site, user, agent="writer"):
    """Of a client that has just registered."""
    app = App(site)
    app.caller(app.connect(user, agent)).call("echo", text="hello")
    return Run.objects.latest("started_at")


@pytest.mark.slow
def test_a_client_cannot_shed_its_labels_by_having_its_person_consent_again(site, ada, app):
    site.apply(agents=AGENTS, tools=LABELLED)
    tokens = app.connect(ada)
    app.caller(tokens).call("get", key="a")
    app.refresh(tokens)
    let_pass(REUSE_WINDOW)
    app.refresh(tokens)
    assert not current_policy().snapshot.keys
    assert new_run(site, ada).labels == ["untrusted"]

    assert new_run(site, ada, "reader").labels == new_run(site, site.user("bob", "staff")).labels == []
    Run.objects.update(last_call_at=timezone.now() - timedelta(hours=9))
    assert new_run(site, ada).labels == []


def test_a_replay_hands_on_the_labels_that_the_draft_would_have_set(site, ada, app):
    app.caller(app.connect(ada)).call("get", key="a")
    second = new_run(site, ada)
    site.apply(agents=AGENTS, tools=LABELLED)
    replayer = Replayer(current_policy(), Report(None, ""))
    for record in records():
        replayer.take(record)
    assert (second.labels, replayer.past.run(second.id).labels) == ([], {"untrusted"})
