import dataclasses

import pytest
from pydantic import ValidationError

from gateway.policy.controls.credentials import Credential, CredentialError, ForbiddenScopeError
from gateway.policy.written.specs import AgentSpec


@pytest.mark.parametrize(
    "scope", ["write:commitment", "write:issue.owner", "write:issue.due_date", "write:issue.status"]
)
def test_a_credential_cannot_be_built_with_a_forbidden_scope(scope):
    with pytest.raises(ForbiddenScopeError, match=scope):
        Credential(name="bot", autonomy="act", scopes={"read:issue", scope})


def test_the_host_can_forbid_more_scopes():
    with pytest.raises(ForbiddenScopeError, match="read:payroll"):
        Credential(name="bot", scopes={"read:payroll"}, also_forbidden=frozenset({"read:payroll"}))


def test_a_credential_cannot_gain_a_scope_once_built():
    scopes = {"read:issue"}
    credential = Credential(name="bot", autonomy="act", scopes=scopes)
    scopes.add("write:commitment")
    assert credential.scopes == {"read:issue"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        credential.scopes = scopes
    with pytest.raises(ForbiddenScopeError):
        dataclasses.replace(credential, scopes=scopes)


@pytest.mark.parametrize(
    ("autonomy", "scope", "needed"),
    [
        ("read_only", "write:notes", "propose"),
        ("read_only", "contact:internal", "contact"),
        ("propose", "contact:internal", "contact"),
    ],
)
def test_a_scope_above_the_autonomy_is_refused_with_the_remedy(autonomy, scope, needed):
    with pytest.raises(CredentialError, match=f"Raise its autonomy to {needed}"):
        Credential(name="bot", autonomy=autonomy, scopes={scope})
    assert Credential(name="bot", autonomy=needed, scopes={scope}).scopes == {scope}


def test_an_unknown_autonomy_is_refused():
    with pytest.raises(ValueError, match="root"):
        Credential(name="bot", autonomy="root")


@pytest.mark.parametrize(
    "scope", ["*", "write:*", "Write:Commitment", "write:commitment ", "write:commitment\n", "write:cоmmitment"]
)
def test_wildcards_and_lookalikes_are_not_scopes(scope):
    with pytest.raises(ValidationError, match="is not a scope"):
        AgentSpec(scopes=[scope])
