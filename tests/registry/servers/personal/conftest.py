import pytest

from tests.registry.servers.personal.team import Team
from tests.servers.hosted import WithAccounts, hosting


@pytest.fixture
def team(site):
    team = Team(site)
    team.apply(listing_token=" sample-listing-token ")
    return team


@pytest.fixture
def hosted():
    with hosting(WithAccounts) as hosted:
        yield hosted
