import json

from hypothesis import given
from hypothesis import strategies as st

from gateway.policy.file.splicing import with_member

NAMES = st.text('ab"}, é\\', max_size=2)
TOOLS = st.dictionaries(NAMES, st.lists(NAMES, max_size=2), max_size=2)


@given(st.dictionaries(NAMES, TOOLS, max_size=3), NAMES, st.none() | TOOLS, st.sampled_from([None, 1, "\t"]))
def test_one_member_changes_as_if_the_whole_were_written_again(servers, name, value, indent):
    def text(servers, indent):
        return json.dumps({"servers": dict(sorted(servers.items())), "z": 1}, indent=indent, ensure_ascii=False)

    changed = {key: each for key, each in (servers | {name: value}).items() if each is not None}
    assert with_member(text(servers, 2), ("servers", name), value) == text(changed, 2)
    assert json.loads(with_member(text(servers, indent), ("servers", name), value))["servers"] == changed


def test_an_object_on_the_way_is_added_only_for_a_value():
    assert with_member("{}", ("a", "b"), None) == "{}"
    assert json.loads(with_member('{"c":1}', ("a", "b"), 2)) == {"c": 1, "a": {"b": 2}}
