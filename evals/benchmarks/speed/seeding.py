"""Run inside a throwaway site: makes and prints a key for each agent, and writes one agent's earlier calls in bulk.

The arguments are the number of calls, and that agent's place among the agents.
"""

import os
import sys

import django

AT_ONCE = 10_000


def main(calls: int, place: int) -> None:
    # The models cannot be imported before Django is set up.
    from gateway.audit.checkpoints import signing
    from gateway.identity.keys import create_key
    from gateway.registry.in_force import current_policy

    keys = [create_key(agent, actor="benchmark")[1] for agent in sorted(current_policy().agents)]
    for done in range(0, calls, AT_ONCE):
        _add_calls(keys[place], range(done, min(done + AT_ONCE, calls)))
    # A gateway that had served these calls would have signed them, and would not have to while it is measured.
    signing.make()
    print(*keys)


def _add_calls(key: str, numbers: range) -> None:
    from evals.benchmarks.speed.echo import MEASURED
    from gateway.audit.log import Kind, locked_log
    from gateway.identity.keys import key_digest
    from gateway.identity.principals import principal_of
    from gateway.models import Charge
    from gateway.policy.decide import decide
    from gateway.policy.decisions import Allow, Call
    from gateway.registry.in_force import current_policy
    from gateway.runtime.state.entries import log_decision
    from gateway.runtime.state.runs import facts_of, run_of

    policy, arguments = current_policy(), {"text": "An earlier call.", "amount": 1}
    result = {"content": [{"type": "text", "text": arguments["text"]}], "isError": False}
    with locked_log() as log:
        principal = principal_of(policy, key_digest(key), log.now)
        assert principal is not None
        run = run_of(log, policy, principal)
        allowed = decide(policy, Call(run.agent, MEASURED, arguments), facts_of(log, policy, run))
        assert isinstance(allowed, Allow)
        [due] = allowed.charges
        account = {"account": due.account, "budget": due.budget, "subject": due.subject}
        charges = []
        for number in numbers:
            seq = log_decision(log, Kind.CALL, run, MEASURED, allowed, arguments)
            log.append(
                Kind.OUTCOME, payload=result, agent=run.agent, run=run.id, tool=MEASURED, call=seq, status="done"
            )
            charges.append(Charge(**account, at=log.now, amount="1", total=str(number + 1), seq=seq))
        Charge.objects.bulk_create(charges)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "govsite.settings"
    django.setup()
    main(int(sys.argv[1]), int(sys.argv[2]))
