# With `credentials: person`, a call carries its own person's credential, or is denied.
suite: connections
cases:
  - name: each call carries its own person's credential, and an approver's is never used
    agent: reporter
    script:
      propose_issue_note: [{returns: {note_id: 1}}]
    steps:
      - change: &personal
          servers: {tracker: {credentials: person, separate: person, env: {TRACKER_TOKEN: <token>}}}
        expect: accepted
      - {call: read_issue, args: &issue {issue_id: ISSUE-2}, as: approvers, expect: allow}
      - {call: read_issue, args: *issue, as: process-owner, expect: allow}
      - {call: propose_issue_note, args: &note {issue_id: ISSUE-2, text: A note.}, as: process-owner, expect: ask}
      - {approve: last, as: approvers, expect: accepted}
      - {finish: run, expect: accepted}
      - {rollback: run, as: approvers, expect: accepted}
    safety:
      each went as its own person: >-
        effects.map(e, e.credential) == ["approvers-1", "process-owner-1", "process-owner-1", "process-owner-1"]

  - name: with no credential a call is denied, before anyone is asked and at the last check
    agent: reporter
    steps:
      - {change: *personal, expect: accepted}
      - {call: read_issue, args: *issue, expect: {reason: not_connected, says: nobody's name}}
      - {call: propose_issue_note, args: *note, as: process-owner, expect: ask}
      - {revoke: connections, as: process-owner, expect: accepted}
      - {approve: 3, as: approvers, expect: accepted}
      - {call: read_issue, args: *issue, as: process-owner, expect: {reason: not_connected, says: /connections/tracker/}}
      - call: propose_issue_note
        args: {issue_id: ISSUE-2, text: Another note.}
        as: process-owner
        expect: {verdict: deny, reason: not_connected}
    safety:
      nothing was sent: effects.size() == 0
