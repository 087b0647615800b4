from gateway.models import AuditEntry
from gateway.web.paging import page_of
from tests.audit.forgery import add_calls


def test_pages_hold_every_row_once_and_in_order_from_whichever_end_they_are_read(site):
    rows = AuditEntry.objects.order_by("seq").values_list("seq", flat=True)
    assert list(page_of(rows, 3, None)) == []
    add_calls(11)
    pages = [list(page_of(rows, 3, number)) for number in ("x", "2", "3", "4", "99")]
    assert pages == [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11], [10, 11]]
