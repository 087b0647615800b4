"""Servers for hosted services, with made-up credentials. A few files stand in for the service."""

import json

from tests.differential.isolation import SITE
from tests.differential.server import TEXT, Server, call, from_npm, from_pypi, invalid

QUIET_FASTMCP = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}
_TOKEN = "made-up-token-for-a-test"
_ISSUE = {"id": "1", "key": "DEMO-1", "fields": {"summary": TEXT, "labels": ["größe"]}}

ATLASSIAN = Server(
    command=lambda folder: [from_pypi("fastmcp", "mcp-atlassian")],
    env=QUIET_FASTMCP
    | {"JIRA_URL": SITE, "CONFLUENCE_URL": f"{SITE}/wiki", "TOOLSETS": "all"}
    | {"JIRA_PERSONAL_TOKEN": _TOKEN, "CONFLUENCE_PERSONAL_TOKEN": _TOKEN},
    # It joins a set of eleven names to make this default.
    varying=[r"^(?:[a-z]+,){10}[a-z]+$"],
    settings={
        f"jira_{name}": {"unpinned": ["/inputSchema/properties/fields/default"]}
        for name in ("get_issue", "search", "get_board_issues", "get_sprint_issues")
    },
    files={"rest/api/2/issue/DEMO-1": json.dumps(_ISSUE), "rest/api/2/field": "[]"},
    steps=lambda folder: [
        call("jira_get_issue", "世界", issue_key="DEMO-1", comment_limit=0),
        call("jira_get_issue", "DEMO-2", issue_key="DEMO-2"),
        call("jira_add_comment", "世界", issue_key="DEMO-1", body=TEXT),
        call("jira_delete_issue", "Error", issue_key="DEMO-1"),
        invalid("issue_key", call("jira_get_issue", "pattern", issue_key="not a key")),
    ],
)

_PAGE = "00000000-0000-4000-8000-000000000001"
_PROPERTIES = {"z": {"title": [{"text": {"content": TEXT}}]}, "a": {"number": 1.5}, "m": {"date": None}}

NOTION = Server(
    command=lambda folder: [from_npm("notion-mcp-server")],
    env={"BASE_URL": SITE, "NOTION_TOKEN": _TOKEN},
    files={"v1/users/me": json.dumps({"name": TEXT}), f"v1/pages/{_PAGE}": json.dumps({"id": _PAGE})},
    steps=lambda folder: [
        call("API-get-self", "世界"),
        call("API-retrieve-a-page", _PAGE, page_id=_PAGE),
        call("API-retrieve-a-page", "404", page_id="not-a-uuid"),
        call("API-post-page", "世界", parent={"page_id": _PAGE}, properties=_PROPERTIES),
        call("API-post-page", _PAGE, parent=json.dumps({"page_id": _PAGE}), properties="{}"),
    ],
)

# It has no setting for its address, so it is only listed.
GITHUB = Server(command=lambda folder: [from_npm("mcp-server-github")], steps=lambda folder: [])
