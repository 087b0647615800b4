"""The work that each kill is aimed at, and what agents and people do about it after the restart."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from gateway.audit.log import locked_log
from gateway.models import Action, Approval, Run, Worker
from gateway.refusals import Refused
from gateway.runtime.approvals import interventions
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.sending import undo_plans
from gateway.runtime.state import ballots
from gateway.runtime.state.actions import identity_of
from tests.crash.store import QUORUM, WRITE_SECONDS
from tests.crash.traffic import READ_SECONDS, Traffic
from tests.rig.serving import eventually

PHASES = ("calls", "approvals", "applying", "undoing")
# A plan writes its first key twice, so undoing in the wrong order leaves the wrong value.
_PLAN_KEYS = ("a", "b", "a")
# Calls at the server for a step that is applied (read, write, read), and for one that is undone (read, write).
_APPLY, _UNDO = 3, 2
_STEP_SECONDS = 0.03


class Workload:
    def __init__(self, site, store, random):
        self._store, self._random = store, random
        self._people = [site.user(f"approver-{number}", "approvers") for number in range(QUORUM)]
        self._standing_key = site.key("writer")
        self._numbers = itertools.count()
        self._rejecting = set()
        self.traffic = Traffic(site, self._people)
        # The state in which each plan should end, unless a kill costs it a step.
        self.intended = {}
        self.findings = Counter()

    def kill_during(self, phase):
        """Returns the phases that the kill was seen to land in, which need not include the one aimed at."""
        worker = Worker.objects.latest("alive_until").id
        aim = {"calls": self._call, "approvals": self._vote, "applying": self._apply, "undoing": self._undo}[phase]
        with ThreadPoolExecutor() as threads:
            try:
                under_way = [threads.submit(work) for work in aim(f"{next(self._numbers)}/")]
                time.sleep(self._random.uniform(0, 1.5) * self.traffic.seconds.get(phase, _STEP_SECONDS))
            finally:
                self.traffic.gateway.kill()
        for work in under_way:
            work.result()
        held = Action.objects.filter(worker=worker)
        seen = {
            "applying": held.filter(approval__plan=True, undo_state="").exists(),
            "undoing": held.exclude(undo_state="").exists(),
        }
        return [phase for phase in PHASES if seen.get(phase) or self.traffic.cut_off[phase]]

    def repeat_unanswered(self):
        while self.traffic.unanswered:
            key, tool, arguments = self.traffic.unanswered.pop()
            if Action.objects.filter(identity=identity_of(tool, arguments), collected=True).exists():
                # The gateway died as it replied, so a repeat would be a new request: see docs/database.md.
                self.findings["replies lost after their commit"] += 1
            else:
                self._repeat(key, tool, arguments)

    def _repeat(self, key, tool, arguments):
        """The agent's first repeat times out as well, or is hung up on. The next must still run nothing twice."""
        if Action.objects.filter(identity=identity_of(tool, arguments), state="done").exists():
            self.traffic.call_unheard(key, tool, arguments, hang_up=self._random.random() < 0.5)
            self.findings["repeats of a write that ran, whose answer went unheard"] += 1
        self.traffic.call(key, tool, arguments)

    def attend(self):
        """One round of what people are asked to do. They find the truth in the tool server's record."""
        person = self._people[0]
        for action in Action.objects.filter(state="unknown"):
            ran = self._store.applied(action.arguments["value"])
            interventions.resolve(action.id, person, ran=ran, via="cli")
            self.findings[f"unknown writes that {'had' if ran else 'had not'} run"] += 1
        for action in Action.objects.filter(undo_state="unknown"):
            ran = self._store.undid(action.arguments["value"])
            interventions.steer_undo(action.id, person, "undone" if ran else "retry", via="cli")
            self.findings[f"unknown undos that {'had' if ran else 'had not'} run"] += 1
        for action in Action.objects.filter(undo_state="conflict"):
            # Nobody else edits the store, so any other conflict is a fault, and is left to show as one.
            if undo_plans.stored(action.after) is None:
                interventions.steer_undo(action.id, person, "force", via="cli")
                self.findings["undos confirmed, as the reading after the write was lost"] += 1
        for approval in Approval.objects.filter(state="waiting"):
            for press in self._ballots(approval):
                press()
        for run in Run.objects.filter(standing=False, rollback_by=""):
            end = self.intended.get(run.id)
            # Recovery may get there first, or have yet to.
            with suppress(Refused):
                if run.state == "running" and not run.actions.filter(state="sending").exists():
                    finish_run(run.id, actor="test")
                elif (run.state, end) in (("interrupted", None), ("completed", "rolled_back")):
                    interventions.roll_back(run.id, person, via="cli")

    def _call(self, prefix):
        """An agent writes unattended, in its standing run or a task run, while it reads and asks for approvals."""
        key = self._random.choice([self._standing_key, start_run("writer", launcher="test")[1]])
        # The first call of a process connects to the server, so it is the second that shows how long one takes.
        for name in "ab":
            self.traffic.call(key, "put_now", self._write(prefix, name))
        # Whether a kill costs a reply is chance, and this one is lost for certain.
        lost = self._write(prefix, "e")
        with locked_log(), self.traffic.open_call(key, "put_now", lost):
            time.sleep(READ_SECONDS)
        eventually(Action.objects.filter(identity=identity_of("put_now", lost), state="done", worker="").exists)
        self._repeat(key, "put_now", lost)
        calls = [(key, "put_now", self._write(prefix, "c")), (key, "echo", {"key": prefix})]
        if self._random.random() < 0.5:
            calls.append((self._standing_key, "put", self._write(prefix, "d")))
        return [lambda call=call: self.traffic.call(*call) for call in calls]

    def _vote(self, prefix):
        if self._random.random() < 0.5:
            answer = self.traffic.call(self._standing_key, "put", self._write(prefix, "a"))
            return self._ballots(Approval.objects.get(id=answer.approval))
        return self._ballots(self._plan(prefix, self._random.choice(["completed", "rejected"])))

    def _apply(self, prefix):
        self._approve(self._plan(prefix, self._random.choice(["completed", "failed", "rolled_back"])))
        self._await_arrivals(prefix, self._random.randint(1, 3 * _APPLY - 2))
        return []

    def _undo(self, prefix):
        """After a plan's last step fails, or when a person rolls back one that completed."""
        if self._random.random() < 0.5:
            self._approve(self._plan(prefix, "failed"))
            self._await_arrivals(prefix, 3 * _APPLY - 1 + self._random.randint(1, 2 * _UNDO - 1))
            return []
        self._approve(plan := self._plan(prefix, "rolled_back"))
        self._await_arrivals(prefix, 3 * _APPLY)
        interventions.roll_back(plan.run_id, self._people[0], via="cli")
        self._await_arrivals(prefix, 3 * _APPLY + self._random.randint(1, 3 * _UNDO - 1))
        return []

    def _write(self, prefix, name):
        self._store.add(prefix + name)
        return {"key": prefix + name, "value": f"value {next(self._numbers)}", "sleep": WRITE_SECONDS}

    def _plan(self, prefix, end):
        run, key = start_run("writer", launcher="test", review="together")
        steps = [self._write(prefix, name) for name in _PLAN_KEYS]
        if end == "failed":
            steps[-1]["fail"] = "The store refuses this write."
        for step in steps:
            assert self.traffic.call(key, "put", step).decision["state"] == "staged"
        finish_run(run.id, actor="test")
        if end == "rejected":
            self._rejecting.add(run.id)
        self.intended[run.id] = "rolled_back" if end == "rejected" else end
        return run.approvals.get()

    def _ballots(self, approval):
        voted = approval.votes.filter(digest=ballots.ballot(approval)).values_list("username", flat=True)
        rejecter = self._people[-1] if approval.run_id in self._rejecting else None
        return [
            self.traffic.open_ballot(person, approval.id, "reject" if person == rejecter else "approve")
            for person in self._people
            if person.username not in voted
        ]

    def _approve(self, approval):
        for press in self._ballots(approval):
            press()

    def _await_arrivals(self, prefix, count):
        """Beyond the readings made while staging. Progress sets the moment, so it holds on a slow machine too."""
        deadline = time.monotonic() + 60
        while self._store.arrivals(prefix) < len(_PLAN_KEYS) + count:
            assert time.monotonic() < deadline, f"The plan on {prefix} is stuck"
            time.sleep(0.003)
