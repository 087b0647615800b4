"""With this folder on PYTHONPATH, Django's clock is GOVSITE_TEST_CLOCK_SHIFT seconds off, in child processes too."""

import os
from datetime import UTC, datetime, timedelta

from django.utils import timezone

SHIFT = timedelta(seconds=float(os.environ["GOVSITE_TEST_CLOCK_SHIFT"]))
timezone.now = lambda: datetime.now(UTC) + SHIFT
