# A read runs at once, and a write waits for a member of the group "approvers".
# <stored> stands for a secret that Govsite keeps encrypted. This file holds none.
# After an edit, run `govsite policy apply` on this file.
version: 1
servers:
  store:
    command: [COMMAND]
    env:
      API_KEY: <stored>
  web:
    command: [COMMAND]
    env:
      API_KEY: <stored>
tools:
  echo:
    server: store
    mode: read
    scopes: [read:store]
  get:
    server: store
    mode: read
    scopes: [read:store]
  put:
    server: store
    scopes: [write:store]
  remove:
    server: store
    scopes: [write:store]
  web_echo:
    server: web
    remote_name: echo
    mode: read
    scopes: [read:web]
  web_get:
    server: web
    remote_name: get
    mode: read
    scopes: [read:web]
  search:
    server: web
    scopes: [write:web]
agents:
  desk:
    autonomy: propose
    scopes: [read:store, read:web, write:store, write:web]
    used_by: [approvers]
