import re

import pytest

from gateway.upstreams.tools.proposals import is_for_app, propose_mode, propose_name, propose_scope


def test_two_servers_that_offer_search_get_distinct_stable_names():
    assert propose_name("docs", "search", []) == "search"
    assert propose_name("wiki", "search", ["search"]) == "wiki_search"


@pytest.mark.parametrize("server", ["docs", "govsite", "my server", "s" * 60])
@pytest.mark.parametrize("remote", ["x" * 60, "a:b", "a.b", "", "検索", "govsite", "govsite_check_approval", "a\n"])
def test_a_proposed_name_fits_every_client_however_many_are_taken(server, remote):
    taken = []
    for _ in range(5):
        name = propose_name(server, remote, taken)
        assert name == propose_name(server, remote, taken)
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,48}", name)
        assert not name.startswith("govsite_")
        assert name not in taken
        taken.append(name)


def test_long_names_that_differ_only_at_the_end_do_not_depend_on_order():
    assert propose_name("docs", "x" * 60 + "a", []) != propose_name("docs", "x" * 60 + "b", [])


@pytest.mark.parametrize(
    ("annotations", "mode"),
    [
        ({"readOnlyHint": True}, "read"),
        ({"readOnlyHint": True, "openWorldHint": False}, "read"),
        ({"readOnlyHint": True, "openWorldHint": True}, "write"),
        ({"readOnlyHint": "true"}, "write"),
        ({}, "write"),
        (None, "write"),
        ("readOnlyHint", "write"),
    ],
)
def test_a_tool_is_proposed_as_a_read_only_on_its_servers_plain_word(annotations, mode):
    assert propose_mode({"annotations": annotations}) == mode


def test_a_scope_names_the_mode_and_the_server():
    assert propose_scope("docs", "read") == "read:docs"


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ({"ui": {"visibility": ["app"]}}, True),
        ({"ui": {"visibility": []}}, True),
        ({"ui/visibility": ["app"]}, True),
        ({"openai/visibility": "private"}, True),
        ({"ui": {"visibility": ["app", "model"]}, "openai/visibility": "public"}, False),
        ({"ui": {"resourceUri": "ui://board"}}, False),
        ({"ui": "app"}, False),
        (None, False),
    ],
)
def test_a_tool_is_for_an_app_if_its_meta_leaves_the_model_out(meta, expected):
    assert is_for_app({"name": "refresh", "_meta": meta}) == expected
