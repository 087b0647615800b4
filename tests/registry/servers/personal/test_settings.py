"""What a policy may say about people's tokens, and what a person may paste."""

import pytest
from pydantic import ValidationError

from gateway.policy.check.host_only import host_only_problems
from gateway.policy.check.servers import sharing_warnings
from gateway.policy.compiled import binding_of, compile_policy
from gateway.policy.written.specs import ServerSpec, Snapshot
from gateway.refusals import Refused
from gateway.registry.servers.connecting import token_in
from gateway.registry.servers.secrets import split_secrets
from gateway.registry.servers.targets import OwnCredential, own_target, target_of

URL = "https://git.example/mcp"
PASTED = {"url": URL, "credentials": "person", "headers": {"Authorization": "Bearer <token>"}}
STDIO = {"command": ["git-server"], "credentials": "person", "env": {"API_TOKEN": "<token>"}}


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        (STDIO | {"env": {}}, "say which variable"),
        (STDIO | {"command": ["git-server", "--token=<token>"]}, "goes in env or headers"),
        (STDIO | {"env": {"DB": "postgres://me:<token>@db/x"}}, "DB must be <token> alone"),
        (STDIO | {"separate": "agent"}, "Leave separate out"),
        (PASTED | {"url": f"{URL}?key=<token>"}, "goes in env or headers"),
        (PASTED | {"url": "https://all:shared@git.example/mcp"}, "no shared Authorization"),
        (PASTED | {"headers": {"authorization": "Bearer shared"}}, "no shared Authorization"),
        (PASTED | {"headers": {}, "listing_token": "sample"}, "listing_token is for"),
        ({"client": "codex", "credentials": "person"}, "takes no credentials"),
    ],
)
def test_a_setting_that_would_share_or_expose_a_token_is_refused(server, advice):
    with pytest.raises(ValidationError, match=advice):
        ServerSpec(**server)


@pytest.mark.parametrize("listing_token", ["", "sample-listing"])
@pytest.mark.parametrize("server", [PASTED, STDIO])
def test_a_persons_token_replaces_the_listing_one_and_is_never_expanded(server, listing_token):
    spec, sealed = split_secrets(ServerSpec(**server, listing_token=listing_token), previous=None, from_host=True)
    assert spec == ServerSpec(**server, listing_token=listing_token and "<stored>")
    listing = target_of("git", spec, sealed)
    own = own_target(listing, spec, OwnCredential("id", "${HOME}"))
    if spec.url:
        assert listing.headers == ({"Authorization": "Bearer sample-listing"} if listing_token else {})
    else:
        assert listing.env == {"API_TOKEN": listing_token or "none-for-listing-tools"}
    assert own.headers | own.env == ({"Authorization": "Bearer ${HOME}"} if spec.url else {"API_TOKEN": "${HOME}"})
    assert set(own.hidden) == {"${HOME}", listing_token} - {""}


def test_without_credentials_the_placeholder_is_a_secret_as_any_other_value():
    spec, _ = split_secrets(ServerSpec(**STDIO | {"credentials": None}), previous=None, from_host=True)
    assert spec.env == {"API_TOKEN": "<stored>"}


@pytest.mark.parametrize(
    "change", [{"credentials": None}, {"url": f"{URL}2"}, {"headers": {"X-Key": "<token>"}}, {"listing_token": "x"}]
)
def test_where_a_token_goes_changes_only_on_the_host_and_lapses_votes(change):
    old, new = (Snapshot(servers={"git": s}, tools={"get": {"server": "git"}}) for s in (PASTED, PASTED | change))
    for one, other in ((old, new), (new, old)):
        assert [p.place for p in host_only_problems(one, other, frozenset())] == [("servers", "git", *change)]
    if "listing_token" not in change:
        assert binding_of(compile_policy(old), "get") != binding_of(compile_policy(new), "get")


def test_check_warns_of_an_agent_that_no_person_uses_and_not_of_sharing():
    agents = {"bot": {"scopes": ["read:git"]}, "coder": {"scopes": ["read:git"], "used_by": ["staff"]}}
    registry = Snapshot(servers={"git": STDIO}, tools={"get": {"server": "git", "scopes": ["read:git"]}}, agents=agents)
    [warning] = sharing_warnings(registry)
    assert "every call by bot will be denied" in warning.message


PLACES = {"API_TOKEN": "<token>", "X-Key": "Token token=<token>"}


@pytest.mark.parametrize(
    "pasted",
    [
        "sample_A1+/=",
        "  sample_A1+/= \r\n",
        "\u00a0sample_\u200bA1+/=",
        "sample_\n   A1+/=",
        "bearer  sample_A1+/=",
        "Authorization: Bearer sample_A1+/=",
        '"Bearer sample_A1+/="',
        "export API_TOKEN='sample_A1+/='",
        "X-Key: Token token=sample_A1+/=",
    ],
)
def test_a_token_is_found_in_what_people_paste(pasted):
    assert token_in(pasted, PLACES) == "sample_A1+/="


@pytest.mark.parametrize("pasted", [" ", "abc", "Bearer ", "<token>", "two words", "sämple", "samp\0le", "x" * 8001])
def test_what_is_no_token_is_refused_and_not_repeated(pasted):
    with pytest.raises(Refused, match=r"^That is (not|too long for) a token"):
        token_in(pasted, PLACES)
