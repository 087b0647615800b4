import dataclasses

import pytest

from gateway.policy.decisions import Call


def test_a_record_is_frozen_and_does_for_a_dataclass():
    call = Call("reader", "get", {"key": "a"})
    with pytest.raises(AttributeError):
        call.tool = "put"
    assert dataclasses.is_dataclass(call)
    assert dataclasses.replace(call, tool="put") == Call("reader", "put", {"key": "a"}) != call
    assert {field.name: field.default for field in dataclasses.fields(call)}["charged"] is False
    assert dataclasses.asdict(call)["arguments"] == {"key": "a"}
