# The policy of `govsite demo`, which fills in the DEMO_ placeholders before it applies this file.
version: 1

servers:
  tracker:
    command: ["${DEMO_PYTHON}", -m, gateway.demo.tracker, --state, "${DEMO_STATE}/tracker.sqlite3"]
    separate: agent
  documents:
    command: ["${DEMO_PYTHON}", -m, gateway.demo.documents, --state, "${DEMO_STATE}/documents.sqlite3"]
    separate: agent
  handbook:
    command: ["${DEMO_PYTHON}", -m, gateway.demo.handbook, --state, "${DEMO_STATE}/handbook.sqlite3"]
    separate: agent
  funds:
    command: ["${DEMO_PYTHON}", -m, gateway.demo.funds, --state, "${DEMO_STATE}/funds.sqlite3"]
    separate: agent
    pinned_files:
      "${DEMO_CODE}/funds.py": "${DEMO_SHA256_FUNDS}"
      "${DEMO_CODE}/hosting.py": "${DEMO_SHA256_HOSTING}"

tools:
  # Tracker: an agent never commits a person to anything.
  read_issue:
    server: tracker
    mode: read
    scopes: [read:issue]
    tags: [tracker]
  read_digest:
    server: tracker
    mode: read
    tier: 2
    scopes: [read:digest]
    tags: [tracker]
  read_ledger:
    server: govsite
    mode: read
    tier: 2
    scopes: [ledger:read]
    tags: [tracker]
  read_audit_log:
    server: govsite
    mode: read
    scopes: [audit:read]
    tags: [tracker]
  draft_update:
    server: tracker
    mode: read
    scopes: [write:draft]
    tags: [tracker]
  propose_issue_note:
    server: tracker
    mode: write
    scopes: [write:issue.note]
    undo: {tool: remove_issue_note, args: {note_id: result.note_id}}
    tags: [tracker]
  contact_person:
    server: tracker
    mode: contact
    scopes: [contact:internal]
    contact: {to: person, text: text, limit: 2, window: 24h, bundle: 1h}
    tags: [tracker]
  read_private_channel:            # no agent holds its scope
    server: tracker
    mode: read
    scopes: [read:private]
    tags: [tracker]
  # The tracker's server has two more, which are not for agents.
  remove_issue_note:               # with no scopes, no agent reaches it
    server: tracker
    mode: write
    scopes: []
  update_issue:                    # no agent can hold these scopes
    server: tracker
    mode: write
    scopes: [write:issue.owner, write:issue.due_date, write:issue.status]

  # Documents: data tiers and a named approver.
  list_document_types:
    server: documents
    mode: read
    tier: 1
    scopes: [read:documents]
    tags: [documents]
  list_blocked_documents:
    server: documents
    mode: read
    tier: 2
    scopes: [read:documents]
    mask: {fields: [partner.name, partner.tax_id, partner.bank_account]}
    tags: [documents]
  explain_rejection:
    server: documents
    mode: read
    tier: 2
    scopes: [read:documents]
    tags: [documents]
  get_order_status:
    server: documents
    mode: read
    tier: 3
    scopes: [read:documents]
    tags: [documents]
  resubmit_document:
    server: documents
    mode: write
    tier: 4
    scopes: [write:documents]
    approvers: process-owner
    tags: [documents]
  cancel_document:
    server: documents
    mode: write
    tier: 4
    scopes: [write:documents]
    approvers: process-owner
    active: false
    tags: [documents]

  # Handbook: a write is shown as a diff, and an approver can allow a folder's writes ahead.
  read_page:
    server: handbook
    mode: read
    scopes: [read:handbook]
    tags: [handbook]
  write_page:
    server: handbook
    mode: write
    scopes: [write:handbook]
    preview: {tool: read_page, args: {path: args.path}, compare: content}
    allowances: 8h
    tags: [handbook]

  # Funds: screen first, then move money.
  screen_party:
    server: funds
    mode: read
    scopes: [read:screening]
    tags: [funds]
  transfer_funds:
    server: funds
    mode: write
    scopes: [write:payments]
    tags: [funds]
  authorize_funds_transfer:        # a verdict only, for a system that moves money elsewhere
    server: govsite
    mode: read
    scopes: [read:screening]
    tags: [funds]

agents:
  analyst:
    autonomy: read_only
    scopes: [read:issue, read:digest, ledger:read]
    used_by: [approvers, process-owner]
  notifier:
    autonomy: contact
    scopes: [read:issue, read:digest, write:draft, contact:internal, audit:read]
  reporter:
    autonomy: propose
    scopes: [read:issue, read:digest, write:draft, write:issue.note, ledger:read, audit:read]
    used_by: [approvers, process-owner]
  viewer:
    clearance: 2
    scopes: [read:documents]
  clerk:
    clearance: 3
    scopes: [read:documents]
  operator:
    autonomy: propose
    clearance: 4
    scopes: [read:documents, write:documents]
  editor:
    autonomy: propose
    scopes: [read:handbook, write:handbook]
  treasurer:
    autonomy: act
    scopes: [read:screening, write:payments]

lists:
  sdn_versions: ["2026-12-01"]

# The rule and the budget both cover $250,000, so that only the ordering decides the race.
rules:
  - name: routine_transfer
    tools: [transfer_funds]
    when: args.amount <= 250000
    then: allow

preconditions:
  - name: screen_before_transfer
    tools: [transfer_funds]
    after: screen_party
    match: {party: party}
    within: 15m
    require:
      sdn_clear: earlier.result.status == "clear"
      sdn_version_pinned: earlier.result.list_version in lists.sdn_versions
    cite: 31 CFR 501.603, 31 CFR 501.604, 50 U.S.C. 1705

budgets:
  - name: daily_transfers
    tools: [transfer_funds]
    per: agent
    cost: args.amount
    limit: 1000000
    window: 24h
