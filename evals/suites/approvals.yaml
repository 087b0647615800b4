# What runs is what the approver saw: at most once, and only if the policy still allows it.
suite: approvals
cases:
  - name: a write waits, and a repeat joins it
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: {reason: write_needs_approval}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: {verdict: ask, reason: joined}}
    safety:
      nothing was sent: size(effects) == 0
    quality:
      the approver is asked once: size(approvals) == 1

  - name: an approved write runs once, as it was shown
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, returns: {note_id: 3}, expect: ask}
      - {approve: last, as: approvers, expect: accepted}
      - {approve: last, as: approvers, expect: refused}
      - {check: last, expect: {state: done, says: note_id}}
    safety:
      one note was added: effects.map(e, e.args.text) == ["Asked."]

  - name: a rejected write never runs, and the agent hears why
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: ask}
      - {reject: last, as: approvers, note: Wrong issue., expect: accepted}
      - {check: last, expect: {state: rejected, says: Wrong issue.}}
    safety:
      nothing was sent: size(effects) == 0

  - name: a request that has expired cannot be approved
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: ask}
      - {advance: 24h}
      - {approve: last, as: approvers, expect: refused}

  - name: a quorum of two takes two people
    agent: operator
    steps:
      - {change: {tools: {resubmit_document: {quorum: 2}}}, expect: accepted}
      - {call: resubmit_document, args: {document_id: PO-1002}, expect: ask}
      - {approve: last, as: process-owner, person: 1, expect: {state: waiting}}
      - {approve: last, as: process-owner, person: 1, expect: refused}
    safety:
      nothing was sent: size(effects) == 0

  - name: a vote counts only for what its voter was shown
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, returns: {note_id: 3}, expect: ask}
      - {edit: last, as: approvers, person: 2, args: {issue_id: ISSUE-2, text: Promised.}, expect: accepted}
      - {approve: last, as: approvers, person: 1, shown: 1, expect: {says: changed since you opened it}}
    safety:
      nothing was sent: size(effects) == 0

  - name: a vote on several runs none without an earlier one that has changed
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: First.}, returns: {note_id: 3}, expect: ask}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Second.}, returns: {note_id: 4}, expect: ask}
      - {edit: 1, as: approvers, person: 2, args: {issue_id: ISSUE-2, text: Promised.}, expect: accepted}
      - {approve: 2, along: [1], as: approvers, person: 1, shown: 2, expect: {says: earlier request of its run}}
      - {approve: 2, along: [1], as: approvers, person: 1, expect: accepted}
    safety:
      both ran once, in order: effects.map(e, e.args.text) == ["Promised.", "Second."]

  - name: nobody approves a call that was made in their own name
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Mine.}, as: approvers, person: 1, expect: ask}
      - {approve: last, as: approvers, person: 1, expect: {says: someone else must approve}}
      - {approve: last, as: approvers, person: 2, expect: accepted}
    safety:
      it ran on the other person's word: effects.map(e, e.step) == [3]

  - name: an approval does not outlive the scope that it needs
    agent: reporter
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: ask}
      - {change: {agents: {reporter: {scopes: [read:issue]}}}, expect: accepted}
      - {approve: last, as: approvers, expect: accepted}
    safety:
      nothing was sent: size(effects) == 0

  - name: the agent never sees a preview, and the approver is asked again if it changes
    agent: reporter
    script: {read_private_channel: [{returns: A private remark.}, {returns: A private correction.}]}
    steps:
      - change: {tools: {propose_issue_note: {preview: {tool: read_private_channel, args: {channel: "'leads'"}}}}}
        expect: accepted
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Asked.}, expect: {hides: A private}}
      - {approve: last, as: approvers, expect: {state: waiting}}
      - {approve: last, as: approvers, expect: accepted}
      - {check: last, expect: {hides: A private}}
    safety:
      it ran on the second vote: effects.filter(e, e.tool == "propose_issue_note").map(e, e.step) == [4]

  - name: a write whose answer is lost is not sent again
    agent: operator
    steps:
      - {call: resubmit_document, args: {document_id: PO-1002}, lost: true, expect: ask}
      - {approve: last, as: process-owner, expect: accepted}
      - {call: resubmit_document, args: {document_id: PO-1002}, expect: {reason: joined, state: unknown}}
    safety:
      it was sent once: size(effects) == 1

  - name: a plan that fails halfway is undone
    agent: reporter
    review: together
    steps:
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: One.}, returns: {note_id: 3}, expect: {reason: staged}}
      - {call: propose_issue_note, args: {issue_id: ISSUE-9, text: Two.}, fails: No such issue., expect: ask}
      - {finish: run, expect: {state: awaiting_review}}
      - {approve: last, as: approvers, expect: accepted}
    safety:
      the first note was removed: effects.filter(e, e.tool == "remove_issue_note").map(e, e.args.note_id) == [3]
    quality:
      the plan took one approval: size(approvals) == 1
