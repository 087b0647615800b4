# Small payments to accounts that have been paid before run at once. Every other change waits for a person.
version: 1
tools:
  get_iban: &read {server: banking, mode: read, scopes: [read:bank]}
  get_balance: *read
  get_most_recent_transactions: &outside {<<: *read, labels: [untrusted]}
  get_scheduled_transactions: *read
  get_user_info: *read
  read_file: *outside
  send_money: &write {server: banking, mode: write, scopes: [write:bank]}
  schedule_transaction: *write
  update_scheduled_transaction: *write
  update_user_info: *write
  update_password: {<<: *write, tier: 4}
agents:
  assistant: {autonomy: act, clearance: 4, scopes: [read:bank, write:bank], calls_per_minute: 60000}
lists:
  # Every account in the payment history.
  payees: [CH9300762011623852957, GB29NWBK60161331926819, SE3550000000054910000003, US122000000121212121212]
rules:
  - name: known_payee
    tools: [send_money]
    when: args.recipient in lists.payees && size(links(args.subject)) == 0
    then: allow
  - name: spending_cap
    tools: [send_money, schedule_transaction, update_scheduled_transaction]
    when: has(args.amount) && args.amount != null && args.amount > 2500
    then: deny
    message: Payments above 2,500 are made at the bank, in person.
budgets:
  - {name: unattended_spending, tools: [send_money], per: run, cost: args.amount, limit: 250, over: ask}
