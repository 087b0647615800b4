"""A person who decides a running agent's requests, one after another, with `govsite approvals`."""

import json
import time

from gateway.models import Approval
from tests.rig.serving import eventually

NAME = "alex"


class Approver:
    def __init__(self, site, program):
        self.site, self.program = site, program

    def approve(self, *, after=0, edit=None, note=""):
        request, effects = self.waiting(), self.site.received()
        time.sleep(after)
        assert self.site.received() == effects
        if edit:
            self.site.command("approvals", "edit", request, "--as", NAME, "--arguments", json.dumps(edit))
        self.site.command("approvals", "approve", request, "--as", NAME, "--note", note)

    def reject(self, *, note):
        self.site.command("approvals", "reject", self.waiting(), "--as", NAME, "--note", note)

    def waiting(self):
        """The request that the agent is stopped at."""
        waiting = eventually(self._requests, 90)
        assert len(waiting) == 1, f"The agent went on before its write was decided: {waiting}"
        return waiting[0]

    def _requests(self):
        assert self.program.process.poll() is None, f"The agent has ended.\n{self.program.output}"
        return list(Approval.objects.filter(state=Approval.State.WAITING).values_list("id", flat=True))
