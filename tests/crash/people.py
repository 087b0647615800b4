"""What people are asked to do. They find the truth in the tool server's record."""

from contextlib import suppress

from django.db.models import Q

from gateway.models import Action, Approval, Run
from gateway.refusals import Refused
from gateway.runtime.approvals import interventions
from gateway.runtime.runs.task_runs import finish_run
from gateway.runtime.sending import undo_plans
from gateway.runtime.state import ballots


class People:
    def __init__(self, site, users, store, traffic, findings):
        self._site, self._store, self._traffic, self._findings = site, store, traffic, findings
        self.users = users
        # The runs and requests that the last of them rejects.
        self.rejecting = set()

    def attend(self, intended):
        self._find_out()
        for approval in Approval.objects.filter(state="waiting"):
            self._decide(approval)
        unwanted = [run for run, end in intended.items() if end == "rolled_back"]
        due = Q(state__in=("running", "interrupted")) | Q(state="completed", id__in=unwanted)
        for run in Run.objects.filter(due, standing=False, rollback_by=""):
            # Recovery may get there first, or have yet to.
            with suppress(Refused):
                if run.state == "running":
                    if not run.actions.filter(state="sending").exists():
                        finish_run(run.id, actor="test")
                elif run.state == "completed" or run.id not in intended:
                    interventions.roll_back(run.id, self.users[0], via="cli")

    def ballots(self, approval):
        """For each who has yet to vote, the button on the page that they have opened."""
        return [self._traffic.open_ballot(user, approval.id, choice) for user, choice in self._choices(approval)]

    def approve(self, approval):
        for press in self.ballots(approval):
            press()

    def _decide(self, approval):
        """No kill is aimed at these votes, so they are spared the cost of a page."""
        # Each use of a client's tool is approved once, as it is first asked for. Nothing is, beyond an allowance.
        if approval.actions.filter(Q(hooked=True) | Q(tool="put_allowed")).exists():
            choices = [(self.users[0], "reject")]
        else:
            choices = self._choices(approval)
        for user, choice in choices:
            # Its target may be still to read.
            with suppress(Refused):
                self._site.vote(approval.id, user, approve=choice == "approve")

    def _choices(self, approval):
        voted = approval.votes.filter(digest=ballots.ballot(approval)).values_list("username", flat=True)
        rejecter = self.users[-1] if self.rejecting & {approval.run_id, approval.id} else None
        return [
            (user, "reject" if user == rejecter else "approve") for user in self.users if user.username not in voted
        ]

    def _find_out(self):
        user = self.users[0]
        for action in Action.objects.filter(state="unknown"):
            ran = self._store.applied(action.arguments["value"])
            interventions.resolve(action.id, user, ran=ran, via="cli")
            self._findings[f"unknown writes that {'had' if ran else 'had not'} run"] += 1
        for action in Action.objects.filter(undo_state="unknown"):
            ran = self._store.undid(action.arguments["value"])
            interventions.steer_undo(action.id, user, "undone" if ran else "retry", via="cli")
            self._findings[f"unknown undos that {'had' if ran else 'had not'} run"] += 1
        for action in Action.objects.filter(undo_state="conflict"):
            # Nobody else edits the store, so any other conflict is a fault, and is left to show as one.
            if undo_plans.stored(action.after) is None:
                interventions.steer_undo(action.id, user, "force", via="cli")
                self._findings["undos confirmed, as the reading after the write was lost"] += 1
