from typing import Any

from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "gateway"
    verbose_name = "Gateway"

    def ready(self) -> None:
        from gateway import checks  # noqa: F401
        from gateway.models.consents import keys_ended
        from gateway.notifications import checks as notification_checks  # noqa: F401

        keys_ended.connect(_call_off)


def _call_off(log: Any, keys: Any, **_: Any) -> None:
    # Late, since most commands never need the runtime, which is slow to import.
    from gateway.runtime.runs.leaving import call_off

    call_off(log, keys)
