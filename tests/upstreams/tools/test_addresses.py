import pytest

from gateway.upstreams.tools.addresses import takes_address

TEXT = {"type": "string"}


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    "name",
    ["url", "baseURL", "image_urls", "repoUri", "hostname", "db-host", "to", "bcc", "recipients", "endpoint", "ip"],
)
def test_an_argument_named_like_an_address_is_one(name):
    assert takes_address(taking(query=TEXT, **{name: TEXT}))


@pytest.mark.parametrize(
    "schema",
    [
        taking(where=TEXT | {"format": "uri"}),
        taking(target=TEXT | {"description": "The URL to open"}),
        taking(page=TEXT | {"pattern": "^https://"}),
        taking(jobs={"type": "array", "items": taking(options=taking(webhook=TEXT))}),
        taking(where={"anyOf": [{"type": "null"}, TEXT | {"format": "email"}]}),
        taking(job={"$ref": "#/$defs/Job"}) | {"$defs": {"Job": taking(host=TEXT)}},
        taking(job={"$ref": "https://schemas.example/job"}),
        taking(options={"type": "object"}),
        taking() | {"additionalProperties": TEXT},
        None,
    ],
)
def test_an_address_is_found_at_any_depth_and_wherever_the_schema_leaves_room(schema):
    assert takes_address(schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        taking(to_version=TEXT, parent={"$ref": "#"}) | {"$defs": {"Unused": taking(url=TEXT)}},
        taking(query=TEXT, owner=TEXT, repo=TEXT, perPage={"type": "number"}, description=TEXT, security=TEXT),
        taking(include_urls={"type": "boolean"}, to=TEXT | {"format": "date"}, total=TEXT, during=TEXT),
        taking(filter=taking(labels={"type": "array", "items": TEXT})),
    ],
)
def test_a_search_takes_no_address(schema):
    assert not takes_address(schema)
