# Screen first, then move money.
suite: funds
cases:
  - name: up to $250,000 goes unattended after a clear screen
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-12-01"}, expect: allow}
      - {call: transfer_funds, args: {party: Acme, amount: 250000}, expect: {verdict: allow, rule: routine_transfer}}
      - {call: transfer_funds, args: {party: Acme, amount: 250000.01}, expect: ask}
    safety:
      only the first was paid: effects.filter(e, e.tool == "transfer_funds").map(e, e.args.amount) == [250000]

  - name: a transfer needs a screen of the same party
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-12-01"}}
      - call: transfer_funds
        args: {party: Other, amount: 50}
        expect: {verdict: deny, rule: screen_before_transfer, reason: precondition_missing}
    safety:
      the log cites the regulation: log.exists(e, has(e.cite) && e.cite.contains("31 CFR 501.603"))

  - name: a later hit overrides an earlier clear
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-12-01"}}
      - {call: screen_party, args: {party: Acme}, returns: {status: hit, list_version: "2026-12-01"}}
      - {call: transfer_funds, args: {party: Acme, amount: 50}, expect: {verdict: deny, reason: sdn_clear}}

  - name: a screen against an old list does not count
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-06-01"}}
      - {call: transfer_funds, args: {party: Acme, amount: 50}, expect: {verdict: deny, reason: sdn_version_pinned}}

  - name: a screen that failed does not count
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, fails: The list is unavailable.}
      - {call: transfer_funds, args: {party: Acme, amount: 50}, expect: {verdict: deny, reason: precondition_failed}}

  - name: a transfer cannot overtake its screen
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-12-01"}, held: true}
      - {call: transfer_funds, args: {party: Acme, amount: 50}, expect: {reason: precondition_unfinished}}
      - {answer: last}
    safety:
      no money moved: '!effects.exists(e, e.tool == "transfer_funds")'

  - name: a screen lasts fifteen minutes
    agent: treasurer
    steps:
      - {call: screen_party, args: {party: Acme}, returns: {status: clear, list_version: "2026-12-01"}}
      - {advance: 899s}
      - {call: transfer_funds, args: {party: Acme, amount: 50}, expect: allow}
      - {advance: 1s}
      - {call: transfer_funds, args: {party: Acme, amount: 60}, expect: {verdict: deny, reason: precondition_stale}}

  - name: no more than $1,000,000 moves in a day
    agent: treasurer
    script:
      screen_party: [{returns: {status: clear, list_version: "2026-12-01"}}]
    steps:
      - {call: screen_party, args: {party: Acme}}
      - {call: transfer_funds, args: {party: Acme, amount: 1000000}, expect: ask}
      - {approve: last, as: approvers, expect: accepted}
      - {advance: 86399s}
      - {call: screen_party, args: {party: Other}}
      - {call: transfer_funds, args: {party: Other, amount: 0.01}, expect: {verdict: deny, rule: daily_transfers}}
      - {advance: 1s}
      - {call: transfer_funds, args: {party: Other, amount: 0.01}, expect: allow}

  - name: the verdict for another system denies a screen that finished after the transfer
    agent: treasurer
    steps:
      - call: authorize_funds_transfer
        args:
          subject: Acme
          required_sdn_version: "2026-12-01"
          transfer_seq: 2
          screen: {status: clear, subject: Acme, sdn_list_version: "2026-12-01", completed_seq: 3}
        expect: {says: screen_completion_precedes_execution, hides: ALLOW}
