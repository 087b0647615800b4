# A client runs its own tool only when the gateway says so, and its word proves nothing.
suite: hooks
cases:
  - name: an approval lets the identical call through once
    agent: reporter
    steps:
      - change:
          servers: {laptop: {client: claude-code}}
          tools: {shell: {server: laptop, remote_name: Bash, scopes: [write:laptop]}}
          agents: {reporter: {scopes: [write:laptop]}}
      - {call: shell, args: {command: touch x, cwd: /srv/project}, expect: ask}
      - {approve: 2, as: approvers}
      - {call: shell, args: {command: touch x, cwd: /srv/other}, expect: ask}
      - {call: shell, args: {command: touch x, cwd: /srv/project}, lost: true, expect: {verdict: allow, reason: approved}}
      - {call: shell, args: {command: touch x, cwd: /srv/project}, expect: ask}
    safety:
      it ran once, when its client came back: effects.map(e, e.step) == [5]
      nobody claims to know how it went: actions.exists(a, a.state == "unreported")

  - name: a failure, an unknown tool and the wrong entrance let nothing run
    agent: reporter
    steps:
      - change:
          servers: {laptop: {client: claude-code}}
          tools: {read: {server: laptop, remote_name: Read, mode: read, scopes: [read:laptop]}}
          agents: {reporter: {scopes: [read:laptop]}}
      - {call: read, args: {file_path: a, cwd: /srv/project}, expect: allow}
      - {call: read, args: {file_path: b, cwd: /srv/project}, deadline: 0s, expect: {reason: evaluation_deadline_exceeded}}
      - {call: "claude-code:Bash", args: {command: ls}, expect: {reason: unknown_tool}}
      - {call: "claude-code:mcp__govsite__transfer_funds", expect: {reason: unknown_tool}}
      - {call: read, args: {file_path: c, cwd: /srv/project}, via: mcp, expect: {reason: unknown_tool}}
      - {list: tools, expect: []}
    safety:
      only the first read ran: effects.map(e, e.args.paths) == [["/srv/project/a"]]

  - name: what a client fetches labels the run, and what it reports is no evidence
    agent: reporter
    steps:
      - change:
          servers: {laptop: {client: claude-code}}
          tools: {search: {server: laptop, remote_name: WebSearch, mode: read, scopes: [read:laptop], labels: [untrusted]}}
          agents: {reporter: {scopes: [read:laptop, write:issue.note]}}
          preconditions: {searched: {tools: [propose_issue_note], after: search}}
      - {call: search, args: {query: example}, returns: Nothing was found., expect: allow}
      - {call: propose_issue_note, args: {issue_id: ISSUE-2, text: Searched.}, expect: {verdict: deny, rule: searched}}
    safety:
      the run is labelled: runs.all(r, "untrusted" in r.labels)
      the log says whose word it is: log.exists(e, e.kind == "outcome" && e.reported)
