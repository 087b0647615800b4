from gateway.models import Tool
from gateway.registry.in_force import current_policy

TYPED = {
    "undo_tool": "put",
    "undo_args": "key: args.key\r\nvalue: before.value",
    "undo_before_tool": "get",
    "undo_before_args": "key: args.key",
}


def put():
    return Tool.objects.get(name="put")


def test_an_undo_typed_into_the_admin_survives_saving_again_and_the_policy_file(site, admin):
    admin.save(put(), **TYPED)
    assert current_policy().snapshot.tools["put"].undo.model_dump() == {
        "tool": "put",
        "args": {"key": "args.key", "value": "before.value"},
        "before": {"tool": "get", "args": {"key": "args.key"}},
    }
    before = admin.state()
    assert admin.save(put()).redirect_chain
    (exported := site.folder / "exported.yaml").write_text(site.command("policy", "export"))
    site.command("policy", "apply", exported)
    assert admin.state() == before and "before.value" in exported.read_text()
    admin.save(put(), **dict.fromkeys(TYPED, ""))
    assert current_policy().snapshot.tools["put"].undo is None


def test_a_fault_in_an_undo_is_shown_at_its_field(admin):
    for field, typed in (("undo_before_tool", "remove"), ("undo_before_args", "key: args."), ("undo_tool", "")):
        assert list(admin.save(put(), **TYPED | {field: typed}).context["adminform"].form.errors) == [field]
