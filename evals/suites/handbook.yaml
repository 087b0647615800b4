# A tool that has allowances still asks until a person has given one.
suite: handbook
cases:
  - name: the editor reads at once, and its writes wait
    agent: editor
    steps:
      - {list: tools, expect: [read_page, write_page]}
      - {call: read_page, args: {path: /handbook/rules/on-call.md}, expect: allow}
      - call: write_page
        args: {path: /handbook/drafts/new.md, content: A draft.}
        expect: {verdict: ask, reason: write_needs_approval}
