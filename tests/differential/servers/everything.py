"""The server that shows every feature of the protocol, on each of its transports."""

from dataclasses import replace

from tests.differential.isolation import SERVER_PORT, SITE
from tests.differential.server import TEXT, Server, Step, call, from_npm, invalid, with_progress


def _steps(folder):
    completing = {"ref": {"type": "ref/prompt", "name": "completable-prompt"}}
    return [
        call("echo", "世界", message=TEXT),
        with_progress(call("echo", "Echo: ", message="")),
        call("get-sum", "0.30000000000000004", a=0.1, b=0.2),
        call("get-sum", "1e+300", a=1e300, b=-(2**53)),
        call("get-tiny-image", "image/png"),
        call("get-annotated-message", '"priority"', messageType="error"),
        call("get-annotated-message", "image/png", messageType="debug", includeImage=True),
        call("get-structured-content", "humidity", location="Chicago"),
        call("get-resource-links", "resource_link"),
        call("get-resource-reference", "text/plain"),
        call("get-resource-reference", "Invalid resourceId", resourceId=-1),
        # Left to its default, `data` is an address on the internet.
        call("gzip-file-as-resource", "application/gzip", data=f"{SITE}/München.txt", outputType="resource"),
        call("gzip-file-as-resource", "resource_link", data="data:text/plain,abc", name="abc.gz"),
        Step("resources/read", {"uri": "demo://resource/session/abc.gz"}, "blob"),
        with_progress(call("trigger-long-running-operation", '"total": 4', duration=0.4, steps=4)),
        call("trigger-long-running-operation", "completed", duration=0.1),
        invalid("location", call("get-structured-content", "Invalid arguments", location="Atlantis")),
        Step("resources/list", {}, "architecture.md"),
        Step("resources/templates/list", {}, "{resourceId}"),
        Step("resources/read", {"uri": "demo://resource/static/document/features.md"}, "text/markdown"),
        Step("prompts/list", {}, "args-prompt"),
        Step("prompts/get", {"name": "args-prompt", "arguments": {"city": "Zürich"}}, "Zürich"),
        Step("completion/complete", completing | {"argument": {"name": "department", "value": "E"}}, "Engineering"),
    ]


OVER_STDIO = Server(
    command=lambda folder: [from_npm("mcp-server-everything"), "stdio"],
    env={"PORT": str(SERVER_PORT)},
    conditional=["trigger-sampling-request", "trigger-elicitation-request"],
    files={"München.txt": TEXT},
    varying=[r"(?<=created at )[\d:]+\s[AP]M"],
    steps=lambda folder: [*_steps(folder), call("get-roots-list", folder.as_uri())],
)
OVER_HTTP = replace(
    OVER_STDIO,
    command=lambda folder: [from_npm("mcp-server-everything"), "streamableHttp"],
    endpoint="/mcp",
    conditional=[*OVER_STDIO.conditional, "get-roots-list"],
    steps=_steps,
)
OVER_SSE = replace(OVER_HTTP, command=lambda folder: [from_npm("mcp-server-everything"), "sse"], endpoint="/sse")
