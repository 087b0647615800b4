import pytest
from mcp import Client

from gateway.demo.handbook import ON_CALL_PATH, build
from tests.demo.calls import refusal

pytestmark = pytest.mark.anyio


async def test_a_page_is_replaced_whole_and_an_unknown_one_names_the_others(tmp_path):
    async with Client(build(tmp_path / "state")) as client:
        await client.call_tool("write_page", {"path": ON_CALL_PATH, "content": "New."})
        assert (await client.call_tool("read_page", {"path": ON_CALL_PATH})).content[0].text == "New."
    assert ON_CALL_PATH in await refusal(build(tmp_path / "state"), "read_page", path="/handbook/none.md")
