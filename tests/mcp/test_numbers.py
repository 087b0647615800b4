"""A number in a call's arguments reaches the server as the number that was sent, or the call is refused."""

import json
import random
import struct

import pytest
from django.core.management import CommandError

from gateway.models import Action
from gateway.policy.values import flaw, parse
from gateway.web.approvals.editing import JsonArgument

KEPT = ["0.1", "1.10", "1e3", "1E+23", "-0.0", "0.000", "4.9e-324", "0.10000000000000001", "2.5000000000000000000"]
KEPT += [str(2**64 + 1), str(-(10**40) - 1), "9" * 400]
ROUNDED = ["1.123456789012345678", "9007199254740993.0", "1e-400", "0.1000000000000000055", "1e-99999999999999999999"]
ROUNDED += ["0.30000000000000003", "1." + "0" * 5000 + "1"]


def call(reader, number, meta="{}"):
    params = f'{{"name":"echo","arguments":{{"n":[{number}]}},"_meta":{meta}}}'
    return reader.http.post(reader.url, content=f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}')


def test_a_number_arrives_as_sent_or_is_refused(site):
    site.apply()
    reader = site.caller("reader")
    for number in ROUNDED:
        result = call(reader, number).json()["result"]
        assert result["isError"] and f"would be rounded to {float(number)!r}" in result["content"][0]["text"]
    assert "infinite" in call(reader, "1e400").text
    assert site.received() == []
    for number in KEPT:
        assert call(reader, number, '{"other":1.123456789012345678}').json()["result"]["structuredContent"]
    assert [repr(each["arguments"]["n"][0]) for each in site.received()] == [repr(json.loads(n)) for n in KEPT]


def test_every_double_is_kept_however_it_is_printed():
    chance = random.Random(1)
    for _ in range(2000):
        [number] = struct.unpack("d", struct.pack("Q", chance.randrange(0x7FF << 52)))
        for text in (repr(number), f"{number:.17g}", f"{number:.16E}"):
            assert parse(text) == number or isinstance(parse(text), int)
            assert flaw(parse(text), depth=1) is None


def test_an_approvers_edit_is_not_rounded(site):
    site.apply()
    site.user("ann", "approvers")
    approval = site.caller("writer").call("put", key="k", value=1).approval
    edited = '{"key": "k", "value": 1.123456789012345678}'
    with pytest.raises(CommandError, match="would be rounded"):
        site.command("approvals", "edit", approval, "--arguments", edited, "--as", "ann")
    assert Action.objects.get().arguments["value"] == 1
    assert "would be rounded" in flaw(JsonArgument({}).clean(edited), depth=2)
