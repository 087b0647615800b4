from typing import Any

from gateway.audit.fingerprints import record_keys
from gateway.audit.log import locked_log
from gateway.management.base import Failure, GovsiteCommand
from gateway.models import Worker


class Command(GovsiteCommand):
    help = "Make this process's secret key and encryption key the ones that every process must have."
    requires_system_checks = ["govsite"]

    def handle(self, *args: Any, **options: Any) -> None:
        with locked_log() as log:
            # A lease that is dated too far ahead counts too, as it may be this machine's clock that is behind.
            if Worker.objects.filter(alive_until__gt=log.now).exists():
                raise Failure("A gateway is still serving with the present keys. Stop every one first.")
            record_keys(log, self.actor)
        self.say("Every process now needs these keys. Nothing was encrypted again.")
