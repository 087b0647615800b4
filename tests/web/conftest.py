import pytest
from django.contrib.auth.models import Permission

from tests.web.plans import Store


@pytest.fixture
def approver(site):
    site.apply(tools={"remove": {"approvers": "owners", "quorum": 2}})
    return site.user("ada", "approvers")


@pytest.fixture
def auditor(site):
    user = site.user("aud")
    user.user_permissions.add(Permission.objects.get(codename="view_auditentry"))
    return user


@pytest.fixture
def writer(site, approver):
    return site.caller("writer")


@pytest.fixture
def store(site):
    return Store(site, site.user("ada", "approvers"))
