version: 1
servers:
  store:
    command: [sample-store]
    env:
      STORE_TOKEN: <stored>
tools:
  echo:
    server: store
    mode: read
    scopes: [read:store]
    active: false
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
    active: false
agents:
  writer:
    autonomy: propose
    scopes: [read:store, write:store]
