"""The built-in suites, and the examples' policy that they test. Loading them starts no server."""

from pathlib import Path

from django.conf import settings

from evals.cases.files import SuiteFile, load_suites
from gateway.demo.installation import CODE, policy_text
from gateway.policy.file.lock import parse_lock
from gateway.policy.file.parsing import PolicyFile, parse_policy
from gateway.policy.written.specs import Snapshot
from gateway.registry.policy_files import Draft

FOLDER = Path(__file__).absolute().parent
LOCK = FOLDER / "examples.lock.json"


def builtin() -> tuple[Snapshot, list[SuiteFile], PolicyFile]:
    # No case runs a server's command, so any interpreter and folder will do.
    text = policy_text("python", Path("examples"))
    file = parse_policy(text, str(CODE / "policy.yaml"), max_bytes=settings.GOVSITE_MAX_POLICY_BYTES)
    lock = parse_lock(LOCK.read_text(encoding="utf-8"), str(LOCK))
    return Draft(file, lock).snapshot, load_suites(FOLDER), file
