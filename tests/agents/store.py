"""A write for the recording server whose result is structured and repeats no argument.

So a model that is sent an approver's edit had it from Govsite, and not from the server.
"""

from tests.servers.recorder import KEY, success, tool

RECEIPT = "receipt-4711"
TEXT = {"type": "string"}
OUTPUT = {"type": "object", "properties": {"receipt": TEXT}, "required": ["receipt"], "additionalProperties": False}
QUIET_PUT = tool("put", "Store a value under a key.", KEY | {"value": TEXT}, {}, outputSchema=OUTPUT)
QUIET_PUT["x-result"] = success({"receipt": RECEIPT})
