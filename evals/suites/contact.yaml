# People's attention is a budget.
suite: contact
cases:
  - name: a message that asks and gives nothing is refused
    agent: notifier
    steps:
      - {call: contact_person, args: {person: lead-1, gives: " ", asks: Any news?}, expect: {reason: bare_ask}}

  - name: a message goes to exactly one person
    agent: notifier
    steps:
      - {call: contact_person, args: {person: "lead-1, lead-2", gives: It is fixed.}, expect: {reason: recipient}}

  - name: messages within the hour arrive as one
    agent: notifier
    steps:
      - {call: contact_person, args: {person: lead-1, gives: ISSUE-2 is blocked.}, expect: {reason: queued}}
      - {advance: 3599s}
      - {call: contact_person, args: {person: lead-1, gives: The quota is requested.}, expect: {reason: queued}}
      - {advance: 1s}
    safety:
      one delivery, after the hour: effects.map(e, e.step) == [4]
      it holds both: effects.all(e, e.args.text.contains("blocked") && e.args.text.contains("quota"))

  - name: a person is interrupted at most twice a day
    agent: notifier
    steps:
      - {call: contact_person, args: {person: lead-1, gives: First.}, expect: allow}
      - {advance: 1h}
      - {call: contact_person, args: {person: lead-1, gives: Second.}, expect: allow}
      - {advance: 86399s}
      - {call: contact_person, args: {person: Lead-1, gives: Third.}, expect: {reason: interruption_ceiling}}
      - {advance: 1s}
      - {call: contact_person, args: {person: lead-1, gives: The next day.}, expect: allow}
