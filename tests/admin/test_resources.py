from gateway.models import Server
from gateway.policy.controls.resources import servers_in_reach
from gateway.policy.decisions import RunFacts
from gateway.registry.in_force import current_policy

OPEN = "scopes: read:store"
# Never contacted: these tests sync nothing, and serve no gateway.
URL = "https://bank.invalid/mcp"


def reach(kind):
    return servers_in_reach(current_policy(), "reader", kind, RunFacts())


def test_an_admin_opens_and_hides_resources_and_is_told_of_a_mistake(admin):
    store = Server.objects.get(name="store")
    admin.save(store, resources=f"{OPEN}\r\ntier: 2\r\nmask.patterns: a{{1,2}}\r\n  b")
    admin.save(store, timeout="5s")
    settings = current_policy().snapshot.servers["store"].resources
    assert (settings.tier, settings.mask.patterns) == (2, ("a{1,2}", "b"))
    assert (reach("resources"), reach("prompts")) == (["store"], [])
    errors = admin.save(store, resources="scope: read:store").context["adminform"].form.errors
    assert "scope" in errors["resources"][0]
    admin.save(store, resources="")
    assert reach("resources") == []


def test_an_admin_cannot_get_round_a_forbidden_scope(admin):
    admin.save(Server, name="bank", url=URL, resources="scopes: write:commitment")
    assert "only by" in admin.save(Server.objects.get(name="bank"), resources=OPEN).text
    assert "same server" in admin.save(Server, name="twin", url="https://twin.invalid/mcp", resources=OPEN).text
    admin.save(Server, name="alias", url=f"{URL}/", resources=OPEN, prompts=OPEN)
    assert (reach("resources"), reach("prompts")) == ([], ["alias"])
