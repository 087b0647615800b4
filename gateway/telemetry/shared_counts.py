"""Where several workers keep their counts, so that any one of them can answer a scrape for all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

# prometheus_client reads this as it is imported.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_counts() -> Iterator[None]:
    """For workers that are started inside the block. One that dies leaves its counts, so no counter falls."""
    with tempfile.TemporaryDirectory(prefix="govsite-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[SHARED_FOLDER]
