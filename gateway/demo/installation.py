"""The demo's policy, logins and keys. Setting them up again keeps whatever still works."""

import hashlib
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from django.contrib.auth.models import User
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from gateway.identity import people
from gateway.identity.keys import create_key, key_digest
from gateway.policy.visible import visible
from gateway.refusals import Refused
from gateway.registry.applying import apply_file
from gateway.registry.in_force import current_policy

ACTOR = "demo"
CODE = Path(__file__).absolute().parent


@dataclass(frozen=True, slots=True)
class Login:
    name: str
    purpose: str
    groups: tuple[str, ...] = ()
    admin: bool = False
    auditor: bool = False


APPROVER = Login("approver", "decides on the tracker's and the handbook's writes", groups=("approvers",))
LOGINS = (
    APPROVER,
    Login("process-owner", "decides on resubmitting a document", groups=("process-owner",)),
    Login("admin", "edits the registry under /admin/, and approves nothing", admin=True),
    Login("auditor", "reads every request and the log, and changes nothing", auditor=True),
)


class Installation(BaseModel):
    """Unlike a real install, the demo remembers its secrets, so that a config pasted yesterday works today."""

    passwords: dict[str, str] = {}
    keys: dict[str, str] = {}
    # Of the policy file as last applied. While it is the same, changes made in the admin are left alone.
    policy_digest: str = ""


def install(home: Path) -> Installation:
    record = home / "secrets" / "demo.json"
    if not record.exists() and (current_policy().version or User.objects.exists()):
        raise Refused(f"{home} holds data that the demo did not make. Set GOVSITE_HOME to a new folder.")
    installation = _remembered(record)
    try:
        _apply_policy(installation, home)
        for login in LOGINS:
            _keep_login(installation, login)
        agents = current_policy().agents
        installation.keys = {agent: _working_key(agent, installation.keys.get(agent, "")) for agent in agents}
    finally:
        record.write_text(installation.model_dump_json(indent=2), encoding="utf-8")
    return installation


def install_for_check(home: Path, agent: str) -> str:
    """The policy and one agent's key, with no logins. What is played in this installation spends its budgets."""
    if current_policy().version or User.objects.exists():
        raise Refused(f"{home} already holds data. Run `govsite demo --check`, which makes a folder of its own.")
    _apply_policy(Installation(), home)
    return create_key(agent, actor=ACTOR, label="demo")[1]


def policy_text(python: str, state: Path) -> str:
    """The placeholders stand inside double-quoted YAML strings, which take JSON's escapes."""
    values = {"DEMO_PYTHON": python, "DEMO_STATE": str(state), "DEMO_CODE": str(CODE)}
    for module in ("funds", "hosting"):
        values[f"DEMO_SHA256_{module.upper()}"] = hashlib.sha256((CODE / f"{module}.py").read_bytes()).hexdigest()
    template = (CODE / "policy.yaml").read_text(encoding="utf-8")
    return re.sub(
        r"\$\{(DEMO_\w+)\}",
        lambda found: visible(json.dumps(values[found[1]], ensure_ascii=False)[1:-1]),
        template,
    )


def _remembered(record: Path) -> Installation:
    record.parent.mkdir(mode=0o700, exist_ok=True)
    record.touch(mode=0o600)
    try:
        return Installation.model_validate_json(record.read_bytes())
    except ValidationError:
        # It is new or damaged. Everything in it can be made again.
        return Installation()


def _apply_policy(installation: Installation, home: Path) -> None:
    text = policy_text(sys.executable, home / "examples")
    digest = hashlib.sha256(text.encode()).hexdigest()
    if digest != installation.policy_digest or not current_policy().version:
        path = home / "demo-policy.yaml"
        path.write_text(text, encoding="utf-8")
        apply_file(path, actor=ACTOR)
        installation.policy_digest = digest


def _keep_login(installation: Installation, login: Login) -> None:
    password = installation.passwords.setdefault(login.name, people.new_password())
    if user := User.objects.filter(username=login.name).first():
        people.restore_person(
            user, password, actor=ACTOR, groups=login.groups, admin=login.admin, auditor=login.auditor
        )
    else:
        people.add_person(
            login.name, password, actor=ACTOR, groups=login.groups, admin=login.admin, auditor=login.auditor
        )


def _working_key(agent: str, remembered: str) -> str:
    policy = current_policy()
    key = policy.snapshot.keys.get(policy.keys.get(key_digest(remembered), ""))
    if key and key.agent == agent and (key.expires_at is None or key.expires_at > timezone.now()):
        return remembered
    return create_key(agent, actor=ACTOR, label="demo")[1]
