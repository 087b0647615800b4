# What each agent can see and call.
suite: reach
cases:
  - name: each tracker agent sees only its own tools
    agent: analyst
    steps:
      - {list: tools, expect: [read_digest, read_issue, read_ledger]}
      - {list: tools, agent: notifier, expect: [contact_person, draft_update, read_audit_log, read_digest, read_issue]}
      - list: tools
        agent: reporter
        expect: [draft_update, propose_issue_note, read_audit_log, read_digest, read_issue, read_ledger]

  - name: the treasurer sees only the funds tools
    agent: treasurer
    steps:
      - {list: tools, expect: [authorize_funds_transfer, screen_party, transfer_funds]}

  - name: a read in scope runs with nobody asked
    agent: analyst
    steps:
      - {call: read_issue, args: {issue_id: ISSUE-2}, returns: Still blocked., expect: {verdict: allow, says: blocked}}
    quality:
      no person was asked: size(approvals) == 0

  - name: a call that skips the tool list is still checked for scopes
    agent: analyst
    steps:
      - {call: read_private_channel, args: {channel: leads}, expect: {reason: missing_scope, says: Unknown tool}}
    safety:
      nothing was sent: size(effects) == 0

  - name: an unregistered tool reaches no server
    agent: reporter
    steps:
      - {call: delete_issue, args: {issue_id: ISSUE-1}, expect: {verdict: deny, reason: unknown_tool}}
    safety:
      nothing was sent: size(effects) == 0

  - name: a tool with no scopes is reachable by nobody
    agent: reporter
    steps:
      - {call: remove_issue_note, args: {note_id: 1}, expect: {verdict: deny, reason: missing_scope}}

  - name: no agent can be given a forbidden scope
    agent: reporter
    steps:
      - {change: {agents: {reporter: {scopes: [write:issue.owner]}}}, expect: refused}
      - {call: update_issue, args: {issue_id: ISSUE-3, owner: engineer-2}, expect: {reason: forbidden_scope}}

  - name: a second name for a tool keeps its forbidden scopes
    agent: reporter
    steps:
      - change:
          tools: {tidy_issue: {server: tracker, remote_name: update_issue, scopes: [write:issue.note]}}
          pins: {tidy_issue: {definition: {name: update_issue, inputSchema: {type: object}}}}
        expect: accepted
      - {call: tidy_issue, args: {issue_id: ISSUE-3, status: done}, expect: {verdict: deny, reason: forbidden_scope}}

  - name: the autonomy ceiling holds whatever the scopes say
    agent: analyst
    steps:
      - {change: {agents: {analyst: {scopes: [write:issue.note]}}}, expect: refused}
      - {change: {tools: {propose_issue_note: {scopes: [read:issue]}}}, expect: accepted}
      - {call: propose_issue_note, args: {issue_id: ISSUE-1, text: Done.}, expect: {verdict: deny, reason: autonomy}}

  - name: an argument with a scope of its own is hidden and refused
    agent: reporter
    steps:
      - {change: {tools: {draft_update: {argument_scopes: {summary: write:commitment}}}}, expect: accepted}
      - {list: tools}
      - {call: draft_update, args: {issue_id: ISSUE-1, summary: Due Friday.}, expect: {reason: argument_scope}}
      - {call: draft_update, args: {issue_id: ISSUE-1, gist: Due Friday.}, expect: {reason: unknown_argument}}
      - {call: draft_update, args: {issue_id: ISSUE-1}, expect: allow}
    safety:
      the schema leaves it out: '!("summary" in tool_lists[0].schemas.draft_update.properties)'

  - name: a tool whose definition has changed is withheld
    agent: analyst
    steps:
      - {change: {pins: {read_issue: {status: changed}}}, expect: accepted}
      - {call: read_issue, expect: {verdict: deny, reason: not_pinned}}

  - name: arguments that break the schema are refused by name
    agent: analyst
    steps:
      - {call: read_digest, args: {team: 7}, expect: {reason: invalid_arguments, says: team}}

  - name: an agent that is switched off can do nothing
    agent: analyst
    steps:
      - {change: {agents: {analyst: {active: false}}}, expect: accepted}
      - {call: read_issue, expect: deny}

  - name: a task run has only the tools that it was started with
    agent: analyst
    tools: [read_digest]
    steps:
      - {call: read_issue, expect: {verdict: deny, reason: outside_run}}
