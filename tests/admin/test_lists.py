"""A list's buttons lose none of its edits, and act on rows only as they were shown."""

import pytest

from gateway.models import Key, NamedList, Tool
from gateway.registry.in_force import current_policy
from tests.rig.forms import Page

TOOLS = "/admin/gateway/tool/"


def tool(name):
    return Tool.objects.get(name=name)


def in_force(name):
    spec = current_policy().snapshot.tools[name]
    return spec.active, spec.mode, spec.tier


def cell(page, name, column):
    """The name of a row's field."""
    row = next(each for each in page.fields if each["name"].endswith("-id") and each["values"] == [str(tool(name).pk)])
    return row["name"].removesuffix("id") + column


def shown(page, name, column):
    return next(each["values"][0] for each in page.fields if each["name"] == cell(page, name, column))


def go(page, action, *rows, **more):
    return page.press("Go", action=action, _selected_action=[row.pk for row in rows], **more)


@pytest.mark.parametrize("across", ["0", "1"])
def test_an_action_saves_the_lists_edits_first_even_one_that_takes_its_row_out_of_the_filter(site, admin, across):
    admin.act("switch_off", tool("echo"))
    page, version = Page(admin.client, f"{TOOLS}?mode__exact=read&q=echo"), current_policy().version

    go(page, "activate", tool("echo"), select_across=across, **{cell(page, "echo", "mode"): "write"})

    assert (in_force("echo"), current_policy().version) == ((True, "write", 3), version + 1)
    assert site.entries(kind="policy")[-1]["summary"] == "Change tool echo. Activate echo"


def test_a_refused_edit_stops_its_action_and_stays_on_screen(admin):
    admin.act("switch_off", tool("echo"))
    page = Page(admin.client, TOOLS)
    answer = go(page, "activate", tool("echo"), **{cell(page, "echo", "tier"): "9", cell(page, "get", "tier"): "2"})
    assert (in_force("echo")[0], in_force("get")[2]) == (False, 3)
    assert shown(Page(admin.client, answer=answer), "get", "tier") == "2"


def test_saving_names_its_rows_and_says_that_it_ran_no_action(site, admin):
    page = Page(admin.client, TOOLS)
    edits = {cell(page, name, "tier"): "2" for name in ("echo", "get")}
    assert "does not run" in page.press("Save", action="switch_off", _selected_action=tool("put").pk, **edits).text
    assert (site.entries(kind="policy")[-1]["summary"], in_force("put")[0]) == ("Change tools echo, get", True)


def test_a_row_that_a_colleague_changed_can_be_switched_off_from_an_old_list_but_not_activated(admin):
    page = Page(admin.client, TOOLS)
    admin.save(tool("echo"), tier=1)
    go(page, "switch_off", tool("echo"))
    for across in ("0", "1"):
        assert "Someone changed echo" in go(page, "activate", tool("echo"), select_across=across).text
    assert in_force("echo") == (False, "read", 1)


def test_select_all_does_not_reach_rows_that_came_since(site, admin):
    admin.act("switch_off", tool("get"))
    page = Page(admin.client, f"{TOOLS}?active__exact=0")
    admin.act("switch_off", tool("remove"))
    assert "has 2 rows" in go(page, "activate", tool("get"), select_across="1").text
    assert not in_force("remove")[0]


def test_an_edit_over_a_colleagues_shows_theirs_beside_the_right_row_and_can_then_be_saved(admin):
    page = Page(admin.client, f"{TOOLS}?mode__exact=write")
    admin.save(tool("put"), quorum=2, tier=4)
    admin.save(tool("echo"), mode="write")

    again = Page(admin.client, answer=page.press("Save", **{cell(page, "put", "mode"): "read"}))

    assert ("Someone changed put" in again.text, in_force("put")) == (True, (True, "write", 4))
    assert [cell(again, name, "mode") for name in ("echo", "put")] == ["form-0-mode", "form-1-mode"]
    assert (shown(again, "put", "mode"), shown(again, "put", "tier")) == ("read", "4")
    again.press("Save")
    assert in_force("put") == (True, "read", 4)


def test_a_row_that_changed_since_its_deletion_was_offered_is_kept(site, admin):
    admin.save(NamedList, name="spare")
    row = NamedList.objects.get()

    def confirmations():
        listed = Page(admin.client, admin.url(row, "list"))
        return Page(admin.client, admin.url(row, "delete")), Page(
            admin.client, answer=go(listed, "delete_selected", row)
        )

    stale = confirmations()
    admin.save(row, values="needed")
    for page in stale:
        assert "Someone changed spare" in page.press("Yes, I\u2019m sure").text
    confirmations()[1].press("Yes, I\u2019m sure")
    assert (NamedList.objects.exists(), site.entries(kind="policy")[-1]["summary"]) == (False, "Delete list spare")


def test_a_keys_page_offers_to_rotate_and_to_revoke_it_while_each_would_work(site, admin):
    site.caller("reader").call("echo")
    old = Key.objects.get()
    page = Page(admin.client, admin.url(old))
    assert "+00:00" not in page.text
    confirmation = Page(admin.client, answer=page.press("Rotate…"))
    first, again = confirmation.press("Rotate"), confirmation.press("Rotate")
    new = Key.objects.get(replaces=old.id)
    assert ("gsk_" in first.text, "gsk_" in again.text, f"already made {new.id}" in again.text) == (True, False, True)
    assert Page(admin.client, answer=again).offers("Rotate…")

    page = Page(admin.client, admin.url(old))
    assert not page.offers("Rotate…")
    page.press("Revoke")
    assert site.entries(kind="policy")[-1]["summary"] == f"Revoke key {old.id}"
    assert not Page(admin.client, admin.url(old)).offers("Revoke")
