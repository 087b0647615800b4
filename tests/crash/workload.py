"""The work that each kill is aimed at, and what agents do about it after the restart."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connection

from gateway.audit.log import locked_log
from gateway.models import Action, Approval, Hold, Run, Worker
from gateway.policy.controls.allowances import Terms
from gateway.runtime.approvals import allowances, interventions
from gateway.runtime.runs.task_runs import finish_run, start_run
from gateway.runtime.state import holds
from gateway.runtime.state.actions import identity_of
from tests.crash.people import People
from tests.crash.store import QUORUM, WRITE_SECONDS
from tests.crash.traffic import READ_SECONDS, Traffic
from tests.rig.serving import eventually

PHASES = ("calls", "approvals", "applying", "undoing", "holding", "allowances", "hooks")
# A plan writes its first key twice, so undoing in the wrong order leaves the wrong value.
_PLAN_KEYS = ("a", "b", "a")
# Calls at the server for a step that is applied (read, write, read), and for one that is undone (read, write).
_APPLY, _UNDO = 3, 2
_STEP_SECONDS = 0.03


class Workload:
    def __init__(self, site, store, random):
        self._store, self._random = store, random
        self._standing_key, self._holding_key = site.key("writer"), site.key("holder")
        self._numbers = itertools.count()
        self._threads = site.enter_context(ThreadPoolExecutor(32))
        # Calls that may be held, and so end only with a vote or with their gateway.
        self._held = []
        self._after_the_kill = []
        # The state in which each plan should end, unless a kill costs it a step.
        self.intended = {}
        # By the prefix of the keys that each covers.
        self.allowances = {}
        self.findings = Counter()
        users = [site.user(f"approver-{number}", "approvers") for number in range(QUORUM)]
        self.traffic = Traffic(site, users)
        self._people = People(site, users, store, self.traffic, self.findings)

    def kill_gateway_during(self, phase):
        """Returns the phases that the kill was seen to land in, which need not include the one aimed at."""
        worker = Worker.objects.latest("alive_until").id
        try:
            under_way = self._aim_at(phase)
        finally:
            self.traffic.gateway.kill()
        self._finish(under_way)
        self.end_holds()
        return self._landed(self._claimed_by(worker))

    def kill_database_during(self, phase, database):
        """The gateway lives on, and has to finish or give up by itself what it had begun."""
        worker, processes = Worker.objects.latest("alive_until").id, database.processes()
        under_way = self._aim_at(phase)
        self.traffic.outage = True
        database.kill(processes)
        connection.close()
        database.start()
        claimed = self._claimed_by(worker)
        self._finish(under_way)
        eventually(lambda: not Action.objects.filter(worker=worker).exists(), 60)
        self.traffic.outage = False
        return self._landed(claimed)

    def carry_on(self, gateway):
        """One round of what agents and people do after a kill."""
        self.traffic.gateway = gateway
        for call in _emptied(self.traffic.unanswered):
            self._repeat_unanswered(*call)
        for report in _emptied(self.traffic.unreported):
            self.traffic.report(*report)
        for work in _emptied(self._after_the_kill):
            work()
        self._people.attend(self.intended)

    def is_holding(self):
        return not all(call.done() for call in self._held)

    def end_holds(self):
        self._finish(_emptied(self._held))

    def _aim_at(self, phase):
        aims = (self._call, self._vote, self._apply, self._undo, self._hold, self._allow, self._hook)
        work = aims[PHASES.index(phase)](f"{next(self._numbers)}/")
        self.traffic.cut_off.clear()
        under_way = [self._threads.submit(each) for each in work]
        seconds = self.traffic.seconds.get(phase, _STEP_SECONDS) if work else _STEP_SECONDS
        time.sleep(self._random.uniform(0, 1.5) * min(seconds, 10 * _STEP_SECONDS))
        return under_way

    def _finish(self, under_way):
        for work in under_way:
            work.result()

    def _claimed_by(self, worker):
        claimed = Action.objects.filter(worker=worker)
        return {
            "applying": claimed.filter(approval__plan=True, undo_state="").exists(),
            "undoing": claimed.exclude(undo_state="").exists(),
            "holding": Hold.objects.filter(worker=worker, action__tool="put").exists(),
        }

    def _landed(self, claimed):
        return [phase for phase in PHASES if claimed.get(phase) or self.traffic.cut_off[phase]]

    def _repeat_unanswered(self, key, tool, arguments, phase):
        if _actions_for(tool, arguments).filter(collected=True).exists():
            # The gateway died as it replied, so a repeat would be a new request: see docs/database.md.
            self.findings["replies lost after their commit"] += 1
        elif phase == "holding":
            self._held.append(self._threads.submit(self.traffic.call, key, tool, arguments, phase))
            self.findings["held calls repeated"] += 1
        else:
            self._repeat(key, tool, arguments)

    def _repeat(self, key, tool, arguments):
        """The agent's first repeat times out as well, or is hung up on. The next must still run nothing twice."""
        if _actions_for(tool, arguments).filter(state="done").exists():
            self.traffic.call_unheard(key, tool, arguments, hang_up=self._random.random() < 0.5)
            self.findings["repeats of a write that ran, whose answer went unheard"] += 1
        self.traffic.call(key, tool, arguments)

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
        eventually(_actions_for("put_now", lost).filter(state="done", worker="").exists)
        self._repeat(key, "put_now", lost)
        calls = [(key, "put_now", self._write(prefix, "c")), (key, "echo", {"key": prefix})]
        if self._random.random() < 0.5:
            calls.append((self._standing_key, "put", self._write(prefix, "d")))
        return [lambda call=call: self.traffic.call(*call) for call in calls]

    def _vote(self, prefix):
        if self._random.random() < 0.5:
            answer = self.traffic.call(self._standing_key, "put", self._write(prefix, "a"))
            return self._people.ballots(Approval.objects.get(id=answer.approval))
        return self._people.ballots(self._plan(prefix, self._random.choice(["completed", "rejected"])))

    def _apply(self, prefix):
        self._people.approve(self._plan(prefix, self._random.choice(["completed", "failed", "rolled_back"])))
        self._await_plan(prefix, self._random.randint(1, 3 * _APPLY - 2))
        return []

    def _undo(self, prefix):
        """After a plan's last step fails, or when a person rolls back one that completed."""
        if self._random.random() < 0.5:
            self._people.approve(self._plan(prefix, "failed"))
            self._await_plan(prefix, 3 * _APPLY - 1 + self._random.randint(1, 2 * _UNDO - 1))
            return []
        self._people.approve(plan := self._plan(prefix, "rolled_back"))
        self._await_plan(prefix, 3 * _APPLY)
        interventions.roll_back(plan.run_id, self._people.users[0], via="cli")
        self._await_plan(prefix, 3 * _APPLY + self._random.randint(1, 3 * _UNDO - 1))
        return []

    def _hold(self, prefix):
        """While a held call waits, as the last vote is cast, or as its write goes out and its answer comes back."""
        write = self._write(prefix, "a")
        approval = self._held_on("put", write, partial(self.traffic.call, self._holding_key, "put", write, "holding"))
        if (arrivals := self._random.randint(-1, _APPLY)) < 0:
            return []
        if arrivals == 0 and self._random.random() < 0.5:
            self._people.rejecting.add(approval.id)
        self._people.approve(approval)
        # The first is the reading for its approvers.
        self._await_arrivals(prefix, 1 + arrivals)
        return []

    def _allow(self, prefix):
        """More calls than an allowance has uses race for it, over MCP and by the hook, and more follow the kill."""
        uses, giver = self._random.randint(1, 3), self._people.users[0]
        tools, when = ("put_allowed", "edit_allowed"), f'args.key.startsWith("{prefix}")'
        terms = Terms(agent="writer", tools=tools, when=when, seconds=3600, uses=uses)

        def use(name, hooked):
            send = self.traffic.ask if hooked else self.traffic.call
            return partial(send, self._standing_key, tools[hooked], self._write(prefix, name), "allowances")

        # It may release one that already waits.
        if self._random.random() < 0.5:
            use("waiting", False)()
        shown = {each.approval.id: each.digest for each in allowances.would_release(terms, giver)}
        self.allowances[prefix] = allowances.give(terms, giver, shown=shown, via="cli").allowance
        self._after_the_kill += [use(f"after {number}", number % 2 == 0) for number in range(uses)]
        return [use(f"racing {number}", number % 2 == 1) for number in range(uses + 1)]

    def _hook(self, prefix):
        """A client comes twice at once for one approval, or is held for it as well. It comes again after the kill."""
        use = {"key": prefix}
        ask = partial(self.traffic.ask, self._holding_key, "edit", use)
        if self._random.random() < 0.5:
            self._people.approve(Approval.objects.get(id=ask()["approval"]))
        else:
            self._people.approve(self._held_on("edit", use, partial(ask, wait=60)))
        self._after_the_kill += [ask, ask]
        return [ask, ask]

    def _held_on(self, tool, arguments, call):
        self._held.append(self._threads.submit(call))
        hold = eventually(holds.alive().filter(action__identity=identity_of(tool, arguments)).first)
        return hold.action.approval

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
            self._people.rejecting.add(run.id)
        self.intended[run.id] = "rolled_back" if end == "rejected" else end
        return run.approvals.get()

    def _await_plan(self, prefix, count):
        """Beyond the readings made while staging."""
        self._await_arrivals(prefix, len(_PLAN_KEYS) + count)

    def _await_arrivals(self, prefix, count):
        """Progress sets the moment, so it holds on a slow machine too."""
        deadline = time.monotonic() + 60
        while self._store.arrivals(prefix) < count:
            assert time.monotonic() < deadline, f"The work on {prefix} is stuck"
            time.sleep(0.003)


def _actions_for(tool, arguments):
    """The key of a run that has ended is refused. And only with its run can an action be found without a scan."""
    return Action.objects.filter(run__in=Run.objects.filter(ended_at=None), identity=identity_of(tool, arguments))


def _emptied(items):
    """Another thread may be adding to them."""
    return [items.pop(0) for _ in range(len(items))]
