import pytest

from evals.cases.files import parse_suite
from gateway.policy.written.specs import AgentSpec, RuleSpec, ServerSpec
from tests.evals.mutation.office import OFFICE
from tests.evals.mutation.test_offers import run

POLICY = OFFICE.model_copy(
    update={
        "servers": {"s": ServerSpec(url="https://bank.example/mcp", credentials="person")},
        "tools": {"pay": OFFICE.tools["pay"]},
        "agents": {"clerk": AgentSpec(autonomy="propose", scopes=["write:money"], used_by=["staff"])},
        "rules": {
            "two": RuleSpec(when='!("buyers" in person.groups)', then="ask", approvers="treasury", quorum=2),
            "own": RuleSpec(when='person.name == "lead-1"', then="ask", approvers="@requester"),
        },
        "preconditions": {},
        "budgets": {},
    }
)


@pytest.mark.slow
def test_each_mutant_of_a_rule_about_people_is_offered_a_case_that_kills_it(pool):
    results = {name: each for name, each in run(pool, POLICY).items() if each.place[0] == "rules"}
    wanted = {"two.approvers.dropped", "two.quorum.lowered", "own.approvers.dropped", "two.when.true", "own.when.false"}
    assert {name.removeprefix("policy:rules.") for name in results} > wanted
    assert {each.status for each in results.values()} == {"survived"}
    assert "people: {someone: [buyers, staff]}" in results["policy:rules.two.when.true"].offered_case
    offered = [parse_suite(each.offered_case, f"{n}.yaml") for n, each in enumerate(results.values())]
    assert {each.status for name, each in run(pool, POLICY, *offered).items() if name in results} == {"killed"}
