"""A server answers 403, as the gateway's token lacks a scope."""

import pytest
from django.core.management import CommandError
from starlette.responses import JSONResponse

from gateway.upstreams.oauth.challenge import insufficient_scope

LACKS = 'Bearer error="insufficient_scope"'


def refuse(hosted, method, scope):
    refusal = JSONResponse({}, 403, {"WWW-Authenticate": f'{LACKS}, scope="{scope}"'})
    hosted.screen = lambda received: refusal if f'"{method}"' in received.body else None


def test_the_admin_is_told_the_scope_on_connecting_and_on_listing(desk, hosted):
    query = desk.sign_in()
    refuse(hosted, "tools/list", "<b>notes:list</b>")
    assert "needs the scope &quot;&lt;b&gt;notes:list&lt;/b&gt;&quot;" in desk.come_back(query)
    hosted.screen = lambda received: None
    for token in hosted.access.values():
        token.scopes = []
    with pytest.raises(CommandError, match=r'needs the scope "notes". An admin must connect it again'):
        desk.site.command("servers", "sync")


def test_a_refused_call_is_not_run_and_the_servers_page_names_the_scope_until_it_is_connected_again(desk, hosted):
    agent = desk.agent()
    refuse(hosted, "tools/call", f"<i>read</i> {hosted.issued[0]}")
    answer = agent.call("echo")
    assert (answer.verdict, answer.reason) == ("deny", "not_sent")
    assert 'needs the scope "<i>read</i> [secret]"' in answer.text

    refuse(hosted, "tools/call", "notes:write")
    approval = agent.call("put", n=1).approval
    desk.site.vote(approval, desk.admin)
    assert "notes:write" in agent.wait(approval).text
    assert (desk.site.entries(kind="outcome")[-1]["status"], len(hosted.calls())) == ("not_sent", 3)

    assert "need <code>&lt;i&gt;read&lt;/i&gt; [secret] notes:write</code>" in desk.page()
    suggested = desk.pages.get(f"{desk.path}/connect/").context["form"].initial["scope"]
    assert suggested == "notes <i>read</i> [secret] notes:write"
    desk.connect(scope="notes")
    assert "Scope missing" not in desk.page()


def test_a_fixed_token_that_lacks_a_scope_is_reported_too(desk, hosted):
    desk.apply(tools=(), headers={"Authorization": "Bearer sample-fixed-token"})
    hosted.canned["/mcp"] = JSONResponse({}, 403, {"WWW-Authenticate": f"{LACKS}, scope=repo"})
    with pytest.raises(CommandError, match=r'needs the scope "repo". An admin must give it a token'):
        desk.site.command("servers", "sync")


@pytest.mark.parametrize(
    ("challenge", "said"),
    [
        ('Basic realm="a", Bearer Scope="a b", error=insufficient_scope', 'the token needs the scope "a b"'),
        (LACKS + r', scope="a", error_description="no \", scope=b", old_scope=c', 'the token needs the scope "a"'),
        (LACKS + ', scope="a\u202e\x1b\udcff"', r'the token needs the scope "a\u202e\u001b\udcff"'),
        (LACKS + ', error_description="Required: a"', 'the token lacks a scope ("Required: a")'),
        (LACKS, "the token lacks a scope, which it does not name"),
        ('Bearer error="invalid_token", scope="a"', "None"),
    ],
)
def test_the_scope_is_read_from_any_form_of_the_challenge(challenge, said):
    assert str(insufficient_scope(challenge, ())) == said
