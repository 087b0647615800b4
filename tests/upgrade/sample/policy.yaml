version: 1
servers:
  store:
    command: [sample-store]
    env: {STORE_TOKEN: synthetic-store-token}
lists:
  blocked: [Mallory Ltd]
tools:
  get: {server: store, mode: read, scopes: [read:store], mask: {fields: [value.pin]}}
  read_page: {server: store, mode: read, scopes: [read:store], labels: [untrusted]}
  find_payees: {server: store, mode: read, scopes: [read:store], remember: {payees: result.payees}}
  screen: {server: store, mode: read, scopes: [read:store]}
  pay: {server: store, scopes: [write:payments]}
  remove: {server: store, scopes: [write:store], quorum: 2}
  put:
    server: store
    scopes: [write:store]
    undo:
      before: {tool: get, args: {key: args.key}}
      tool: put
      args: {key: args.key, value: before.value}
  post:
    server: store
    mode: contact
    scopes: [contact:internal]
    contact: {to: channel, text: text, bundle: 30m}
agents:
  clerk:
    autonomy: act
    scopes: [read:store, write:store, write:payments, contact:internal]
  assistant:
    autonomy: propose
    scopes: [read:store, write:store]
    used_by: [staff]
rules:
  - {name: blocked_party, tools: [pay], when: args.party in lists.blocked, then: deny}
  - {name: known_payee, tools: [pay], when: args.party in run.seen.payees, then: allow}
  - {name: after_untrusted_text, tools: [remove], when: '"untrusted" in run.labels', then: deny}
preconditions:
  - name: screen_first
    tools: [pay]
    after: screen
    match: {party: party}
    within: 2h
    require: {clear: earlier.result.status == "clear"}
budgets:
  - {name: daily_spend, tools: [pay], cost: args.amount, limit: 100, window: 24h}
