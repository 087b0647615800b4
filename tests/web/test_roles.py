import pytest
from django.contrib.auth.models import Group, Permission
from django.test import Client

from gateway.models import Approval
from gateway.runtime.state.ballots import ballot


@pytest.mark.slow
def test_each_role_reaches_its_own_pages_and_their_live_updates(site, approver, auditor, writer):
    request = f"/approvals/{writer.call('put', key='a', value='1').approval}/"
    paths = ["/", "/approvals/", request, "/audit/", "/audit/1/"]
    staff, clerk = site.user("staff"), site.user("clerk")
    for user in (staff, clerk):
        user.is_staff = True
        user.save()
    clerk.user_permissions.add(Permission.objects.get(codename="change_tool"))
    outsider = site.user("outsider")
    outsider.groups.add(Group.objects.get(name="approvers"))
    expected = {
        None: [302] * 5,
        site.user("bystander", "unused"): [403] * 5,
        staff: [403] * 5,
        # Added to the group in the database, and not by a change of policy.
        outsider: [403] * 5,
        approver: [200, 200, 200, 403, 403],
        site.user("owner", "owners"): [200, 200, 404, 403, 403],
        clerk: [200, 200, 404, 403, 403],
        auditor: [200] * 5,
        site.user("root", admin=True): [200] * 5,
    }
    for user, statuses in expected.items():
        pages = site.pages(user) if user else Client(headers={"host": "localhost"})
        for headers in ({}, {"HX-Request": "true"}):
            assert [pages.get(path, headers=headers).status_code for path in paths] == statuses, user
    assert "You have no role" in site.pages(staff).get("/").text


def test_auditors_and_admins_read_a_request_and_cannot_decide_it(site, auditor, writer):
    approval = Approval.objects.get(id=writer.call("put", key="a", value="1").approval)
    for user in (auditor, site.user("root", admin=True)):
        pages, path = site.pages(user), f"/approvals/{approval.id}/"
        assert 'name="decision"' not in pages.get(path).text
        assert pages.post(path, {"decision": "approve", "ballot": ballot(approval)}).status_code == 403
    assert not approval.votes.exists()


def test_an_approver_sees_nothing_of_other_groups_or_of_the_installation(site, approver, writer):
    mine, theirs = writer.call("put", key="a", value="1").approval, writer.call("remove", key="a").approval
    pages = site.pages(approver)
    for path in ("/", "/approvals/", "/approvals/?show=waiting"):
        text = pages.get(path).text
        assert (mine in text, theirs in text, "Servers" in text) == (True, False, False)
    site.vote(theirs, site.user("owner", "owners"), approve=False)
    assert theirs not in pages.get("/approvals/?show=history").text
