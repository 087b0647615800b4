import pytest

from gateway.policy.schema.paths import ArgumentPath


@pytest.mark.parametrize("text", ["assignee", "fields.status", "updates[].owner", "a[][].b", "fields.Due date", "é.0"])
def test_a_path_prints_as_it_was_written(text):
    assert str(ArgumentPath.parse(text)) == text
    assert len({ArgumentPath.parse(text), ArgumentPath.parse(text)}) == 1


@pytest.mark.parametrize("text", ["", ".a", "a.", "a..b", "[].a", "a[]", "a[0].b", "a[]b", "a[", " a", "a. b", "a\n"])
def test_a_malformed_path_is_refused_with_the_right_forms(text):
    with pytest.raises(ValueError, match=r"updates\[\]\.owner"):
        ArgumentPath.parse(text)


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("assignee", {"assignee": None}),
        ("assignee", {"ASSIGNEE": "x"}),
        ("assignee", {"aſſıgnee": "x"}),
        ("assignee", {"ASSİGNEE": "x"}),
        ("assignee", {"ａssignee ": "x"}),
        ("assignee", {"assignee.name": "x"}),
        ("assignee", {"assignee[]": "x"}),
        ("état", {"e\u0301tat": "x"}),
        ("fields.status", {"fields": {"status": None}}),
        ("fields.status", {"fields": {}, "Fields": {"Status": 1}}),
        ("fields.status", {"fields.status": 1}),
        ("fields.status", {"fields[status]": 1}),
        ("fields.status", {"fields.0.status": 1}),
        ("fields.status", {"fields": [["status", "done"]]}),
        ("fields.status", {"fields": '{"status": "done"}'}),
        ("fields.status", {"fields": None}),
        ("fields.status", {"fields": 0}),
        ("a.b.c", {"a.b": {"c": 1}}),
        ("a.b.c", {"a": {"b.c": 1}}),
        ("updates[].owner", {"updates": [{"note": 1}, {"owner": None}]}),
        ("updates[].owner", {"updates": {"owner": 1}}),
        ("updates[].owner", {"updates": [[{"owner": 1}]]}),
        ("updates[].owner", {"updates": ['{"owner": 1}']}),
        ("updates[].owner", {"updates[0].owner": 1}),
        ("updates[].owner", {"updates.owner": 1}),
        ("updates[].owner", {"updates.0": {"owner": 1}}),
        ("a[][].b", {"a": [[], [{"b": 1}]]}),
    ],
)
def test_an_argument_is_sent_however_it_is_spelt_or_shaped(path, arguments):
    assert ArgumentPath.parse(path).sent_in(arguments) is True


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("assignee", {}),
        ("assignee", {"assignees": 1, "note": "assignee", "other": {"assignee": 1}, "": 1, ".": 1, "0": 1}),
        ("fields.status", {"status": 1, "fields": {"title": {"status": 1}}, "fields.title": 1}),
        ("updates[].owner", {"updates": []}),
        ("updates[].owner", {"updates": [{"note": 1}], "owner": 1, "updates[0].note": 1}),
        ("a[][].b", {"a": [[{"c": 1}]]}),
    ],
)
def test_its_neighbours_are_not_mistaken_for_it(path, arguments):
    assert ArgumentPath.parse(path).sent_in(arguments) is False
