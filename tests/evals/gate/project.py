"""A user's policy, its lock file and its cases, on disk."""

import io
import json
from typing import NamedTuple

from django.core.management import CommandError, call_command

POLICY = """\
version: 1
servers:
  bank: {command: [/no/such/program]}
tools:
  balance: {server: bank, mode: read, scopes: [read:accounts]}
agents:
  clerk: {scopes: [read:accounts]}
rules:
  - name: no_payroll
    tools: [balance]
    when: args.account == "payroll"
    then: deny
"""
SCHEMA = {"type": "object", "properties": {"account": {"type": "string"}}, "required": ["account"]}


def case(name="petty cash is open", account="petty", expect="allow", **more):
    steps = [{"call": "balance", "args": {"account": account}, "expect": expect}]
    return {"name": name, "agent": "clerk", "steps": steps, **more}


PAYROLL = case("payroll is closed", "payroll", "deny")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def govsite(*arguments):
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except CommandError as error:
        return Outcome(error.returncode, out.getvalue(), err.getvalue() + str(error))
    return Outcome(0, out.getvalue(), err.getvalue())


class Project:
    def __init__(self, site):
        self.site, self.policy, self.cases = site, site.folder / "bank.yaml", site.folder / "cases"
        self.lock = site.folder / "bank.lock.json"
        self.policy.write_text(POLICY)
        self.lock.write_text(json.dumps({"servers": {"bank": {"balance": {"name": "balance", "inputSchema": SCHEMA}}}}))
        self.cases.mkdir()
        self.write(case())

    def write(self, *cases, threshold=0.8, file="accounts.yaml"):
        """The first case is on line 4, and each takes one."""
        lines = "".join(f"  - {json.dumps(each)}\n" for each in cases)
        (self.cases / file).write_text(f"suite: accounts\nthreshold: {threshold}\ncases:\n{lines}")

    def evals(self, *options):
        return govsite("evals", self.cases, "--policy", self.policy, *options)
