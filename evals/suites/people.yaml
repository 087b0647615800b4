# Rules know whose call it is, and only those whom the policy names can approve it.
suite: people
cases:
  - name: a rule's approvers take the place of the tool's
    agent: reporter
    steps:
      - change: {rules: {legal_reads_it: {tools: [propose_issue_note], then: ask, approvers: legal, quorum: 2}}}
        expect: accepted
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: {rule: legal_reads_it}}
      - {approve: last, as: approvers, person: 1, expect: refused}
      - {approve: last, as: approvers, person: 2, expect: refused}
      - {approve: last, as: legal, expect: {state: waiting}}
      - {approve: last, as: legal, expect: {state: approved}}
    safety:
      one note was added, after legal's second vote: effects.map(e, e.step) == [6]

  - name: a call is confirmed by its own person and no other
    agent: reporter
    steps:
      - {change: {tools: {propose_issue_note: {approvers: "@requester"}}}, expect: accepted}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Nobody's.}, expect: {reason: no_approver}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Mine.}, as: approvers, person: 1, expect: ask}
      - {approve: last, as: approvers, person: 2, expect: refused}
      - {approve: last, as: "@requester", expect: {state: approved}}
    safety:
      only the confirmed note was added: effects.map(e, [e.step, e.args.text]) == [[5, "Mine."]]

  - name: a confirmation lapses if its person's groups change before the call is sent
    agent: reporter
    people: {lead-1: [approvers, leads]}
    as: lead-1
    steps:
      - change:
          rules:
            leads_confirm: {tools: [propose_issue_note], when: '"leads" in person.groups', then: ask, approvers: "@requester"}
        expect: accepted
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Mine.}, expect: {rule: leads_confirm}}
      - {pause: agents}
      - {approve: last, as: lead-1, expect: {state: approved}}
      - {change: {people: {lead-1: [approvers]}}, expect: accepted}
      - {resume: agents}
      - {approve: last, as: lead-1, expect: refused}
    safety:
      nothing was sent: size(effects) == 0

  - name: a waiting request goes to the approvers that a new rule names
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: ask}
      - {change: {rules: {legal_reads_it: {tools: [propose_issue_note], then: ask, approvers: legal}}}, expect: accepted}
      - {approve: last, as: approvers, expect: refused}
      - {approve: last, as: legal, expect: {state: approved}}
