from typing import Any

from gateway.audit import alarms
from gateway.audit.log import locked_log
from gateway.audit.stored import verify_log
from gateway.management.base import CHECK_FAILED, Failure, GovsiteCommand
from gateway.runtime.jobs.restoring import Doubts, doubt_the_unfinished


class Command(GovsiteCommand):
    help = "After a restore by other means, and before serving: mark what was unfinished as unknown."

    def handle(self, *args: Any, **options: Any) -> None:
        with locked_log() as log:
            doubts = doubt_the_unfinished(log, self.actor)
        report(self, doubts)
        # Afterwards, so that a damaged log cannot leave approved actions ready to be sent again.
        if not (verification := verify_log()):
            alarms.record_part_check(verification)
            raise Failure(f"The log does not verify. {verification.fault}", CHECK_FAILED)


def report(command: GovsiteCommand, doubts: Doubts) -> None:
    command.say(f"Actions now unknown: {doubts.actions}. Undos: {doubts.undos}. Requests closed: {doubts.approvals}.")
    if doubts.actions or doubts.undos:
        command.say("They may have run after the backup. Resolve each on its run's page, under /runs/.")
    command.say("Keys that were revoked and people who were removed after the backup are back. Remove them again.")
