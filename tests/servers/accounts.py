"""A stdio server that takes its account's token in API_TOKEN, and records each request with that token.

An account whose token has `narrow` in it lacks the tool `get`, and one with `odd` has another definition of it. With
`broken`, the server prints the token and exits.
"""

import json
import os
import sys
import time

TOKEN = os.environ["API_TOKEN"]
TOOLS = ("echo", "get", "put", "send", "spill")


def answer(method, params):
    if method == "initialize":
        offers = {"tools": {}, "resources": {}, "prompts": {}}
        return {"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": {"name": "a", "version": "1"}}
    if method == "tools/list":
        schema = {"type": "object", "properties": {"to": {"type": "string"}, "text": {"type": "string"}}}
        tools = {name: {"name": name, "inputSchema": schema} for name in TOOLS}
        if "odd" in TOKEN:
            tools["get"]["description"] = "Another definition."
        return {"tools": [tool for name, tool in tools.items() if name != "get" or "narrow" not in TOKEN]}
    if method == "tools/call":
        time.sleep(params["arguments"].get("seconds", 0))
        return {"content": [{"type": "text", "text": TOKEN if params["name"] == "spill" else "done"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": "a page"}]}
    if method == "prompts/get":
        return {"messages": []}
    return None


def main(record):
    if "broken" in TOKEN:
        sys.exit(f"The token {TOKEN} is not valid")
    for request in map(json.loads, sys.stdin):
        with open(record, "a") as file:  # noqa: PTH123
            file.write(json.dumps(request | {"token": TOKEN, "pid": os.getpid()}) + "\n")
        if "id" in request:
            result = answer(request["method"], request.get("params", {}))
            reply = {"error": {"code": -32601, "message": "No such method"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
