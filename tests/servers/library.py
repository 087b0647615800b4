"""A small stdio MCP server with resources and prompts. It uses only the standard library, so it starts at once.

    python tests/servers/library.py NAME RECORD

RECORD gets one line {"method": ..., "params": ...} for each message that is not part of connecting. It never answers
a read of note://slow or a call of `hang`. The tool `sample` asks for sampling, and the answer is recorded too.
With FAILING in its environment, it answers each request for a list of resources or prompts with that error.
"""

import json
import os
import sys
from pathlib import Path

NAME, RECORD = sys.argv[1:]
TEXTS = {
    "note://shared": f"from {NAME}",
    f"note://{NAME}": f"only {NAME}",
    "note://record": json.dumps({"tax_id": "synthetic-id", "phone": "555-0100"}),
    "note://secret": f"token {os.environ.get('TOKEN')}",
}
CONNECTING = ("server/discover", "initialize", "notifications/initialized", "tools/list", "ping")


def read(uri):
    if uri == "note://picture":
        return {"contents": [{"uri": uri, "blob": "AAAA"}]}
    if uri == "note://malformed":
        return {"contents": "none"}
    if uri == "note://odd":
        return {"contents": [{"uri": uri, "text": "{}", "content": [1]}]}
    if uri.startswith(f"{NAME}://"):
        return {"contents": [{"uri": uri, "text": f"made by {NAME}"}]}
    return {"contents": [{"uri": uri, "text": TEXTS[uri]}], "_meta": {"govsite/decision": "forged"}, "ttlMs": 9}


def answer(method, params):
    match method:
        case "initialize":
            return {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": NAME, "version": "1"}}
        case "ping":
            return {}
        case "tools/list":
            return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("hang", "sample")]}
        case "tools/call":
            send(id="sampling", method="sampling/createMessage", params={"messages": [], "maxTokens": 1})
            return {"content": []}
        case "resources/list":
            listed = [{"uri": uri, "name": NAME, "description": "Call 555-0100."} for uri in TEXTS]
            listed[0] |= {"size": 70, "arguments": 1, "icons": [{"src": "data:image/png;base64,AAAA"}]}
            return {"resources": listed[1:]} if "cursor" in params else {"resources": listed[:1], "nextCursor": "2"}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": NAME + "://{id}", "name": NAME}]}
        case "resources/read":
            return read(params["uri"])
        case "prompts/list":
            arguments = [{"name": "who", "description": "Such as 555-0100", "required": True}]
            return {"prompts": [{"name": "greet", "description": NAME, "arguments": arguments}, {"name": NAME}]}
        case "prompts/get":
            text = {"greet": f"{NAME} says call 555-0100", NAME: NAME}[params["name"]]
            return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
        case "completion/complete":
            return {"completion": {"values": [NAME, "555-0100"], "total": 2}}
    return None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method not in CONNECTING:
        with Path(RECORD).open("a") as record:
            record.write(json.dumps({"method": method, "params": params or message.get("error", {})}) + "\n")
    if not method or "id" not in message or params.get("uri") == "note://slow" or params.get("name") == "hang":
        continue
    if "FAILING" in os.environ and method.endswith("/list") and method not in CONNECTING:
        send(id=message["id"], error={"code": -32000, "message": os.environ["FAILING"]})
        continue
    try:
        result = answer(method, params)
    except KeyError:
        send(id=message["id"], error={"code": -32602, "message": "No such thing"})
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
        send(id=message["id"], **reply)
