"""A store whose `put` can be undone, and runs that write to it."""

import json
import sqlite3
from contextlib import closing

from gateway.models import Action, Approval, Run
from gateway.runtime.runs.task_runs import finish_run, start_run
from tests.rig.serving import eventually

UNDO = {
    "before": {"tool": "get", "args": {"key": "args.key"}},
    "tool": "put",
    "args": {"key": "args.key", "value": "before.value"},
}


class Desk:
    """Keys a, b and c start as "old". The agent `writer` cannot read, and `editor` writes unattended."""

    def __init__(self, site):
        self.site = site
        self.apply()
        self.approver = site.user("approver-1", "approvers")
        self.editor = site.caller("editor")
        for key in "abc":
            self.edit(key, "old")

    def apply(self, **tools):
        put = {"undo": UNDO} | tools.pop("put", {})
        edit = {"server": "store", "remote_name": "put", "scopes": ["write:direct"]}
        self.site.apply(
            tools={"put": put, "edit": edit} | tools,
            agents={
                "writer": {"scopes": ["write:store"]},
                "actor": {"autonomy": "act", "scopes": ["write:store"]},
                "editor": {"autonomy": "act", "scopes": ["write:direct"]},
            },
            rules=[{"name": "any", "tools": ["put", "remove", "edit"], "then": "allow"}],
        )

    def edit(self, key, value):
        assert not self.editor.call("edit", key=key, value=value).get("isError")

    def start(self, agent="writer", **options):
        run, key = start_run(agent, launcher="test", **options)
        return run.id, self.site.caller(key=key)

    def plan(self, *writes):
        """A finished run of these writes, and its approval."""
        run, agent = self.start(review="together")
        for arguments in writes:
            assert agent.call("put" if "value" in arguments else "remove", **arguments).reason == "staged"
        finish_run(run, actor="test")
        return run, Approval.objects.get(run=run).id

    def applied(self, *writes):
        run, approval = self.plan(*writes)
        self.site.vote(approval, self.approver)
        reaches(run, "completed")
        # Its last target is read once more after the write.
        eventually(lambda: not Action.objects.filter(run=run).exclude(worker="").exists())
        return run

    def values(self):
        with closing(sqlite3.connect(self.site.folder / "store.record.sqlite3")) as store:
            [(table,)] = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            return {key: json.loads(value) for key, value in store.execute(f"SELECT * FROM {table}")}

    def writes(self):
        """Those after the first three."""
        puts = [call["arguments"] for call in self.site.received() if call["tool"] == "put"]
        return [(put["key"], put["value"]) for put in puts[3:]]


def new(key, value="new", **switches):
    return {"key": key, "value": value, **switches}


def reaches(run, state, detail=""):
    eventually(lambda: (now := Run.objects.get(id=run)).state == state and detail in now.detail)
