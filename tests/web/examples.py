"""The demo's data, and an address for every page in it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from django.contrib.auth.models import User
from django.db import connection

from evals.benchmarks.addresses import addresses
from evals.history.storing import store
from gateway.audit.checkpoints import signing
from gateway.demo.installation import install
from gateway.demo.samples import send_samples
from gateway.models import Action, Allowance
from tests.evals.gate.reports import SAFE, UNSAFE, mutant, played, report, suite
from tests.oauth.apps import App


def fill(site):
    """Returns a person for each role, and each page's path by its name."""
    # Playwright's event loop has this thread.
    with ThreadPoolExecutor() as pool:
        pool.submit(_send_samples, site.serve(), install(site.home).keys).result()
        consent_path = pool.submit(_connect_an_app, site).result()
    people = {name: User.objects.get(username=name) for name in ("approver", "admin", "auditor")}
    people |= {"bystander": site.user("bystander"), "stranger": None}
    step = Action.objects.filter(approval__plan=True).first()
    samples = {"approval_id": step.approval_id, "action_id": step.id, "run_id": step.run_id, "seq": step.seq}
    samples["end.run_id"] = Action.objects.get(agent="reporter", state="done").run_id
    samples |= {"agent.name": "treasurer", "name": "transfer_funds", "number": 2, "server": "tracker"}
    samples |= {"size": signing.make().size, "suffix": "csv", "allowance_id": Allowance.objects.first().id}
    mutants = [mutant("killed", "policy:a", killed_by=["s: a"]), mutant("survived", line=7, offered_case="suite: s")]
    before, after = (
        store(report(suite(played(SAFE, name="a"), played(second, name="b")), mutants=mutants)).id
        for second in (SAFE, UNSAFE)
    )
    paths = addresses(samples | {"eval_id": after, "saved_id": step.run_id})
    paths["evals:compare"] += f"?before={before}&after={after}"
    paths["oauth_authorize"] = consent_path
    return people, paths


def _connect_an_app(site):
    with closing(connection):
        app = App(site)
        app.code(User.objects.get(username="approver"), "reporter")
    return app.path()


def _send_samples(url, keys):
    with closing(connection):
        send_samples(url, keys)
