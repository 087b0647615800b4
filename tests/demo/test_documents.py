import asyncio

import pytest
from mcp import Client

from gateway.demo.documents import build
from tests.demo.calls import answer, refusal

pytestmark = pytest.mark.anyio


@pytest.fixture
def documents(tmp_path):
    return build(tmp_path / "state")


async def test_a_document_is_resubmitted_once_even_in_a_race_or_after_a_restart(documents, tmp_path):
    async with Client(documents) as client:
        calls = [client.call_tool("resubmit_document", {"document_id": "INV-2001"}) for _ in range(5)]
        assert [result.is_error for result in await asyncio.gather(*calls)].count(False) == 1
    restarted = build(tmp_path / "state")
    assert "already resubmitted" in await refusal(restarted, "resubmit_document", document_id="INV-2001")
    blocked = await answer(restarted, "list_blocked_documents", document_type="invoice")
    assert [document["document_id"] for document in blocked["documents"]] == ["INV-2002"]


async def test_below_tier_3_there_are_no_amounts_and_partner_details_stay_in_one_field(documents):
    blocked = (await answer(documents, "list_blocked_documents"))["documents"]
    assert [document.pop("partner")["tax_id"][-1] for document in blocked] == ["2", "1", "3"]
    rejection = await answer(documents, "explain_rejection", document_id="PO-1002")
    types = await answer(documents, "list_document_types")
    assert (rejection["rejection_code"], len(types["types"])) == ("cost_centre_closed", 2)
    assert not any(text in str([blocked, rejection, types]) for text in ("Example Supplier", "EXAMPLE", "480.50"))
    assert (await answer(documents, "get_order_status", document_id="PO-1002"))["amount"] == "480.50"


@pytest.mark.parametrize("tool", ["explain_rejection", "get_order_status", "resubmit_document", "cancel_document"])
async def test_an_unknown_document_is_an_error(documents, tool):
    assert "no document 'PO-9'" in await refusal(documents, tool, document_id="PO-9")


async def test_a_posted_document_has_no_rejection_and_cannot_be_changed(documents):
    assert "never blocked" in await refusal(documents, "explain_rejection", document_id="PO-1001")
    assert "already posted" in await refusal(documents, "cancel_document", document_id="PO-1001")
