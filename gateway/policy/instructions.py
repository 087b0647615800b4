"""What servers say of how to use their tools. An agent is given only accepted text, of servers that it reaches."""

import re
from collections.abc import Collection

from gateway.policy.compiled import Policy
from gateway.policy.controls.tool_list import reachable

# In characters: of one server's, and of all that one agent is given.
LONGEST = 16_000
LONGEST_IN_ALL = 64_000

_OWN = (
    "These tools are governed. A call may be denied, or wait for a person's approval. "
    "The reply then says that nothing has run, why, and what you can do next."
)
_CUT = "\n[The rest is left out, for its length.]"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TAG = re.compile(r"<(?=\s*/?\s*server-instructions)", re.IGNORECASE)


def pinnable(text: str) -> str:
    text = _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text).strip()
    return text if len(text) <= LONGEST else text[: LONGEST - len(_CUT)] + _CUT


def instructions_for(policy: Policy, agent: str, narrowed: Collection[str] | None = None) -> str:
    """Each server's are marked with its name, and cannot pass for another's or for the gateway's."""
    servers = {tool.spec.server for tool in reachable(policy, agent, narrowed)}
    parts, room = [_OWN], LONGEST_IN_ALL
    for server in sorted(servers & policy.snapshot.instructions.keys()):
        text = _TAG.sub("&lt;", policy.snapshot.instructions[server])
        if len(text) > room:
            text = text[:room] + _CUT
        room = max(room - len(text), 0)
        parts.append(f'<server-instructions server="{server}">\n{text}\n</server-instructions>')
    return "\n\n".join(parts)
