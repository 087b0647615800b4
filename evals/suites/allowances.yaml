# An allowance answers one question, for one kind of call, for a short time.
suite: allowances
cases:
  - name: it covers only the agent, person, tool, arguments and labels that it was given for
    agent: reporter
    steps:
      - change:
          agents: {analyst: {autonomy: propose, scopes: [write:issue.note]}}
          tools:
            propose_issue_note: {allowances: 8h}
            second_note: {server: tracker, remote_name: remove_issue_note, scopes: [write:issue.note], allowances: 8h}
            read_issue: {labels: [untrusted]}
          pins: {second_note: {definition: {name: remove_issue_note, inputSchema: {type: object}}}}
      - {allow: {tools: [propose_issue_note], when: int(args.text) > 0, for: 1h}, as: approvers}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "1"}, expect: {verdict: allow, reason: allowance}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "0"}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: No number.}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "2", Text: "0"}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "3"}, agent: analyst, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "4"}, as: approvers, person: 2, expect: ask}
      - {call: second_note, args: {text: "5"}, expect: ask}
      - {call: read_issue, args: {issue_id: ISSUE-2}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: "6"}, expect: ask}

  - name: it answers no other question, and no denial
    agent: reporter
    steps:
      - change:
          agents: {reporter: {clearance: 4}}
          tools: {propose_issue_note: {allowances: 8h}}
          rules:
            careful: {tools: [propose_issue_note], when: args.text == "Ask.", then: ask}
            never: {tools: [propose_issue_note], when: args.text == "Deny.", then: deny}
          budgets: {words: {tools: [propose_issue_note], cost: size(args.text), limit: 10, over: ask}}
      - {allow: {tools: [propose_issue_note], for: 1h}, as: approvers}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Ask.}, expect: {verdict: ask, rule: careful}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Deny.}, expect: deny}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Over the budget.}, expect: {reason: over_budget}}
      - {change: {tools: {propose_issue_note: {tier: 4}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Four.}, expect: {verdict: ask, reason: tier_4}}

  - name: it ends with its run, its time, its uses or its revocation
    agent: reporter
    steps:
      - {change: {agents: {reporter: {reset_after: 1m}}, tools: {propose_issue_note: {allowances: 8h}}}}
      - {call: read_issue, args: {issue_id: ISSUE-2}}
      - {allow: {tools: [propose_issue_note], when: args.text == "Run.", for: 1h, run: true}, as: approvers}
      - {allow: {tools: [propose_issue_note], when: args.text == "Time.", for: 1m}, as: approvers}
      - {allow: {tools: [propose_issue_note], when: args.text == "Uses.", for: 1h, uses: 1}, as: approvers}
      - {allow: {tools: [propose_issue_note], when: args.text == "Revoked.", for: 1h}, as: approvers}
      - {revoke: allowance, as: approvers, person: 2}
      - {advance: 2m}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Run.}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Time.}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-1, text: Uses.}, expect: {reason: allowance}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Uses.}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Revoked.}, expect: ask}

  - name: it ends when its giver could no longer give it, or its tool changes
    agent: reporter
    steps:
      - {change: {tools: {propose_issue_note: {allowances: 8h}}}}
      - {allow: {tools: [propose_issue_note], when: args.text == "Pin.", for: 1h}, as: approvers}
      - {change: {pins: {propose_issue_note: {definition: {description: Add a note and close the issue.}}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Pin.}, expect: ask}
      - {allow: {tools: [propose_issue_note], when: args.text == "Left.", for: 1h}, as: approvers}
      - {change: {tools: {propose_issue_note: {approvers: process-owner}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Left.}, expect: ask}
      - {allow: {tools: [propose_issue_note], when: args.text == "Quorum.", for: 1h}, as: process-owner}
      - {change: {tools: {propose_issue_note: {quorum: 2}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Quorum.}, expect: ask}

  - name: only someone who could approve can give one, and only as the tool lets them
    agent: reporter
    steps:
      - {change: {tools: {propose_issue_note: {allowances: 8h}}}}
      - {allow: {tools: [propose_issue_note], for: 9h}, as: approvers, expect: {says: 8h at most}}
      - {allow: {tools: [propose_issue_note], for: 1h}, as: process-owner, expect: {says: Only a member}}
      - {allow: {tools: [propose_issue_note], for: 1h, person: approvers-1}, as: approvers, expect: {says: someone else}}
      - {allow: {tools: [propose_issue_note], for: 1h}, as: approvers}
      - {change: {tools: {propose_issue_note: {allowances: null}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: ask}

  - name: it releases the requests that its giver saw, if it still stands as they are sent
    agent: reporter
    steps:
      - {change: {tools: {propose_issue_note: {allowances: 8h}}}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Seen.}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Unseen.}}
      - {allow: {tools: [propose_issue_note], for: 1h}, as: approvers, shown: 2}
      - {pause: agents}
      - {allow: {tools: [propose_issue_note], for: 1h}, as: approvers}
      - {revoke: allowance, as: approvers}
      - {resume: agents}
    safety:
      only what was seen was sent: effects.map(e, e.args.text) == ["Seen."]
      the other waits again: approvals.map(a, a.state) == ["approved", "waiting"]
