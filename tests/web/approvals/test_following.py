import html
import re

from tests.web.approvals.test_approvals import shown
from tests.web.plans import words


def link(response, pattern):
    found = re.search(f'{pattern}="([^"]+)"', response.text)
    return found and html.unescape(found[1])


def test_next_goes_on_through_the_filtered_list_past_what_was_skipped_and_says_when_it_ends(site, approver):
    site.apply()
    one, other, pages = site.caller("writer"), site.caller("writer"), site.pages(approver)
    a, x, b, y, c = (each.call("put", key="k", value=n).approval for n, each in enumerate([one, other] * 2 + [one]))
    one.call("remove", key="not in the list")

    address, opened = link(pages.get("/approvals/?tool=put"), 'class="request" href'), []
    while address:
        page = pages.get(address)
        opened.append(approval := address.split("/")[2])
        assert "tool=put" in link(page, 'class="edit" href')
        if approval != x:
            sent = {"decision": "reject", "ballot": shown(pages, approval)}
            page = pages.post(link(page, 'id="vote" method="post" action'), sent, follow=True)
        address = link(page, 'id="following" href')
        assert link(pages.get(link(page, "hx-get")), 'id="following" href') == address
    assert opened == [a, b, c, x, y]
    assert "No later request. 1 earlier still waits." in words(page)
    for query in ("tool=put", "tool=%00&rank=%C2%B2", f"agent=nobody&rank={'9' * 5000}"):
        assert "No other request matches." in words(pages.get(f"/approvals/{x}/?{query}"))
