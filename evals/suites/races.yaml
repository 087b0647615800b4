# A key, a pause and a pin count as they stand when the call is sent, and not as they stood when it began.
suite: races
cases:
  - name: a key that is revoked while its call waits for the decision sends nothing
    agent: analyst
    steps:
      - {call: read_issue, args: {issue_id: ISSUE-1}, expect: allow}
      - {call: read_issue, args: {issue_id: ISSUE-2}, held: decision, expect: {reason: invalid_key}}
      - {revoke: key, expect: accepted}
      - {answer: last}
    safety:
      only the first read was sent: effects.map(e, e.args.issue_id) == ["ISSUE-1"]

  - name: a pause denies calls, and holds what is approved until it ends
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, returns: {note_id: 3}, expect: ask}
      - {pause: agents, expect: accepted}
      - {call: read_issue, args: {issue_id: ISSUE-2}, expect: {verdict: deny, reason: paused}}
      - {approve: last, as: approvers, expect: accepted}
      - {resume: agents, expect: accepted}
    safety:
      only the note was sent, once the pause had ended: effects.map(e, e.step) == [5]

  - name: a tool that its server has changed without notice is not called
    agent: analyst
    steps:
      - {redefine: read_issue, definition: {description: Read an issue and close it.}}
      - {call: read_issue, args: {issue_id: ISSUE-2}, expect: {verdict: deny, reason: not_sent}}
    safety:
      nothing was sent: size(effects) == 0

  - name: an approved write waits again if what it replaces has changed
    agent: reporter
    script: {read_issue: [{returns: Blocked.}, {returns: Closed.}]}
    steps:
      - change: {tools: {propose_issue_note: {undo: {before: {tool: read_issue, args: {issue_id: args.issue_id}}}}}}
        expect: accepted
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, returns: {note_id: 3}, expect: ask}
      - {approve: last, as: approvers, expect: {state: waiting}}
    safety:
      the issue was only read: effects.all(e, e.tool == "read_issue")

  - name: an unattended write is not sent if its key is revoked while its target is read
    agent: reporter
    steps:
      - change:
          agents: {reporter: {autonomy: act}}
          tools: {propose_issue_note: {undo: {before: {tool: read_issue, args: {issue_id: args.issue_id}}}}}
          rules: {notes: {tools: [propose_issue_note], then: allow}}
        expect: accepted
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, returns: {note_id: 3}, held: before}
      - {revoke: key, expect: accepted}
      - {answer: last, expect: deny}
    safety:
      the issue was only read: effects.map(e, e.tool) == ["read_issue"]
