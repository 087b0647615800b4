"""A store whose `put` can be undone, and runs that write to it."""

import re

from gateway.models import Run
from gateway.runtime.runs.task_runs import finish_run, start_run

UNDO = {
    "before": {"tool": "get", "args": {"key": "args.key"}},
    "tool": "put",
    "args": {"key": "args.key", "value": "before.value"},
}


class Store:
    def __init__(self, site, approver):
        self.site, self.approver = site, approver
        site.apply(
            tools={
                "put": {"undo": UNDO},
                "echo": {"labels": ["untrusted"]},
                "remove": {"approvers": "owners", "quorum": 2},
            },
            agents={"seeder": {"autonomy": "act", "scopes": ["read:store", "write:store"]}},
            rules=[{"name": "seed", "tools": ["put"], "agents": ["seeder"], "when": "true", "then": "allow"}],
            budgets=[{"name": "writes", "tools": ["put"], "agents": ["writer"], "limit": 10, "window": "24h"}],
        )
        self.seeder = site.caller("seeder")

    def put(self, **values):
        for key, value in values.items():
            assert self.seeder.call("put", key=key, value=value).verdict == "allow"

    def get(self, key):
        return self.seeder.call("get", key=key)["structuredContent"]["value"]

    def plan(self, **values):
        """A finished run that has read something, and the id of its waiting plan."""
        run, key = start_run("writer", launcher="test", review="together", title="Tidy the notes")
        caller = self.site.caller(key=key)
        caller.call("echo", page="the handbook")
        for name, value in values.items():
            caller.call("put", key=name, value=value)
        finish_run(run.id, actor="test")
        return Run.objects.get(id=run.id), run.approvals.get().id


def words(response):
    return " ".join(re.sub(r"<[^>]*>", "", response.text).split())
