"""What has happened. Nobody can edit it here, a superuser included."""

from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from gateway.admin.base.showing import block, column, diff, without_secrets
from gateway.admin.site import site
from gateway.audit.policy_versions import PolicyTampered, sections_in
from gateway.models import Action, Approval, AuditEntry, PolicyVersion
from gateway.policy.values import JsonObject
from gateway.policy.visible import visible


class HistoryAdmin(admin.ModelAdmin[Any]):
    """A subclass lists its `fields`, so that a sealed column never shows by default."""

    actions = None
    show_full_result_count = False

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        return self.fields

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


@admin.register(AuditEntry, site=site)
class AuditEntryAdmin(HistoryAdmin):
    list_display = ["seq", "at", "kind", "agent", "tool_name", "verdict"]
    list_filter = ["kind", "verdict"]
    search_fields = ["agent__exact", "tool__exact", "run__exact", "approval__exact", "action__exact"]
    search_help_text = "The whole name of an agent or tool, or the id of a run, approval or action."
    fields: ClassVar[Any] = ["seq", "at", "kind", column("fields", "Entry")]

    @admin.display(description="tool")
    def tool_name(self, entry: AuditEntry) -> str:
        return visible(entry.tool)


@admin.register(PolicyVersion, site=site)
class PolicyVersionAdmin(HistoryAdmin):
    list_display = ["version", "at", "actor", "summary"]
    search_fields = ["actor", "summary"]
    fields = ["version", "at", "actor", "summary", "seq", "changes", "snapshot"]

    def changes(self, version: PolicyVersion) -> str:
        previous = PolicyVersion.objects.filter(version=version.version - 1).first()
        return diff(_shown(previous) if previous else None, _shown(version))

    def snapshot(self, version: PolicyVersion) -> str:
        return block(_shown(version))


@admin.register(Approval, site=site)
class ApprovalAdmin(HistoryAdmin):
    list_display = ["id", "agent", "state", "created_at", "decided_by"]
    list_filter = ["state", "plan"]
    search_fields = ["id", "agent", "decided_by"]
    fields: ClassVar[Any] = [
        "id",
        "agent",
        "run",
        "state",
        "created_at",
        "expires_at",
        "decided_at",
        "decided_by",
        column("note"),
    ]


@admin.register(Action, site=site)
class ActionAdmin(HistoryAdmin):
    ordering = ["-seq"]
    list_display = ["id", "agent", "tool", "state", "created_at"]
    list_filter = ["state"]
    search_fields = ["id", "agent", "tool"]
    fields: ClassVar[Any] = [
        *("id", "agent", "tool", "run", "approval", "state", "created_at", "finished_at", "seq"),
        *map(column, ("detail", "arguments", "questions", "result")),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Action]:
        # An action's own page loads the rest as it shows them.
        return super().get_queryset(request).only(*map(str, self.list_display), "seq")


def _shown(version: PolicyVersion) -> JsonObject:
    try:
        return without_secrets(sections_in(version))
    except PolicyTampered as error:
        return {"fault": str(error)}
