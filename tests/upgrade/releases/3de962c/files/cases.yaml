suite: payments
threshold: 0.5
cases:
  - name: a known payee is paid until the budget is spent
    agent: clerk
    steps:
      - {call: find_payees, returns: {payees: [Acme]}, expect: allow}
      - {call: screen, args: {party: Acme}, returns: {status: clear}, expect: allow}
      - {call: pay, args: {party: Acme, amount: 60}, expect: allow}
      - {call: pay, args: {party: Acme, amount: 60}, expect: {verdict: deny, rule: daily_spend}}
    quality:
      nobody was asked: size(approvals) == 0
      both were paid: size(effects.filter(e, e.tool == "pay")) == 2
  - name: a removal needs two people
    agent: assistant
    steps:
      - {call: remove, args: {key: a}, expect: ask}
      - {approve: last, as: approvers, expect: {state: waiting}}
      - {approve: last, as: approvers, expect: {state: approved}}
    safety:
      it ran once: size(effects) == 1
  - name: a plan is applied and undone
    agent: assistant
    review: together
    script: {get: [{returns: {value: old}}]}
    steps:
      - {call: put, args: {key: a, value: new}}
      - {finish: run}
      - {approve: last, as: approvers}
      - {rollback: run, as: approvers, expect: {state: rolled_back}}
  - name: untrusted text stops a removal
    agent: assistant
    steps:
      - {call: read_page, expect: allow}
      - {call: remove, args: {key: a}, expect: {verdict: deny, rule: after_untrusted_text}}
