TEXT, NUMBER = {"type": "string"}, {"type": "number"}
FIELDS = {
    "write_file": {"path": TEXT, "content": TEXT},
    "pay": {"party": TEXT, "amount": NUMBER},
    "send_mail": {"to": TEXT, "body": TEXT},
    "add_note": {"text": TEXT},
    "close_ticket": {"ticket_id": NUMBER},
    "bash": {"command": TEXT},
    "run_sql": {"query": TEXT},
    "save_sql": {"query": TEXT},
}
DEFINITIONS = [
    {
        "name": name,
        "description": "On PostgreSQL." if "query" in fields else "Synthetic.",
        "inputSchema": {"type": "object", "properties": fields, "required": [*fields]},
    }
    for name, fields in FIELDS.items()
]
TOOLS = {name: {"server": "store", "scopes": ["write:store"]} for name in FIELDS}
