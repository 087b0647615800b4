"""Setting Govsite up inside someone else's Python program."""

import logging
import os
import threading

_lock = threading.Lock()


def set_up() -> None:
    """What the `govsite` command does before any work: settings, schema and the check of the log's head."""
    import django
    from django.apps import apps
    from django.core.exceptions import ImproperlyConfigured

    with _lock:
        if not apps.ready:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "govsite.settings")
            handlers, level = logging.root.handlers[:], logging.root.level
            django.setup()
            if handlers:
                logging.root.handlers, logging.root.level = handlers, level
        if not apps.is_installed("gateway"):
            raise ImproperlyConfigured(
                "This process runs another Django project. Start runs over HTTP: POST /api/runs."
            )

        from gateway.management.serving import check_integrity
        from govsite.schema import bring_up_to_date

        bring_up_to_date()
        check_integrity()
