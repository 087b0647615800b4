"""The product's settings, on a throwaway data folder. GOVSITE_TEST_DATABASE_URL runs the tests on PostgreSQL."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

for name in [name for name in os.environ if name.startswith("GOVSITE_") and not name.startswith("GOVSITE_TEST_")]:
    del os.environ[name]
os.environ["GOVSITE_HOME"] = tempfile.mkdtemp(prefix="govsite-tests-")
atexit.register(shutil.rmtree, os.environ["GOVSITE_HOME"], ignore_errors=True)
if url := os.environ.get("GOVSITE_TEST_DATABASE_URL"):
    os.environ["GOVSITE_DATABASE_URL"] = url
# Container images often set this. Each process that a test starts would then compile the project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# As the `govsite` command does.
gc.set_threshold(100_000)

from govsite.settings import *  # noqa: E402, F403
from govsite.settings import DATABASES, MIDDLEWARE  # noqa: E402

MIDDLEWARE = ["tests.rig.static_files.IndexedOnce" if name.startswith("servestatic.") else name for name in MIDDLEWARE]
if not url:
    # No test cuts the power, and what a killed process wrote is kept either way.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["tests.rig.hashers.Quick"]

# Each test has a data folder of its own, which `site` sets. No child process may fall back to the template.
del os.environ["GOVSITE_HOME"]
os.environ.pop("GOVSITE_DATABASE_URL", None)
