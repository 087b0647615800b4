"""Tools: what guards each, why one is withheld, and accepting a changed definition."""

from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from gateway.admin.base.attempts import attempt_of
from gateway.admin.base.showing import badge, column, diff
from gateway.admin.base.shown_rows import names_of
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.site import site
from gateway.admin.tools.form import CONTACT, MASK, NESTED, PREVIEW, UNDO, ToolForm
from gateway.models import ArgumentScope, Tool
from gateway.policy.compiled import Policy
from gateway.policy.controls.coverage import Guards
from gateway.policy.controls.credentials import Mode
from gateway.policy.controls.tool_list import is_listed
from gateway.policy.schema.definitions import pin_of
from gateway.policy.visible import visible
from gateway.registry.catalog import accept_change, change_advice
from gateway.registry.in_force import current_policy

_PINNED, _UNPINNED = column("pinned", "Pinned definition"), column("unpinned")
_SHOWN = _MASK, _CONTACT, _UNDO, _PREVIEW = tuple(map(column, NESTED))


def withheld_because(policy: Policy, name: str) -> str:
    """Why no agent at all can be given this tool, or nothing."""
    tool = policy.tools.get(name)
    if tool is None:
        return "it is not in the policy in force"
    if tool.pin_fault:
        return tool.pin_fault
    if forbidden := tool.scopes & policy.forbidden:
        return f"it needs the forbidden scope {', '.join(sorted(forbidden))}"
    if not tool.active:
        return "its server is switched off" if tool.spec.active else "it is switched off"
    return "" if tool.scopes else "it has no scopes"


class ArgumentScopeInline(admin.TabularInline[ArgumentScope, Tool]):
    model = ArgumentScope
    extra = 0
    verbose_name_plural = "Argument scopes: an agent without the scope can neither see nor send the argument"


class StatusFilter(admin.SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status.capitalize()) for status in ("offered", "withheld", "changed", "missing")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Tool]) -> QuerySet[Tool]:
        match self.value():
            case "offered" | "withheld" as status:
                policy = current_policy()
                offered = Q(name__in=[name for name in policy.tools if not withheld_because(policy, name)])
                return queryset.filter(offered if status == "offered" else ~offered)
            case "changed":
                return queryset.filter(served__isnull=False)
            case "missing":
                return queryset.filter(missing=True)
        return queryset


@admin.register(Tool, site=site)
class ToolAdmin(SwitchedAdmin[Tool]):
    # A pin belongs to one tool of one server.
    fixed_fields = ("server", "remote_name")
    introduction = "A new tool starts switched off, with a mode proposed by its server. Check it, then activate it."
    form = ToolForm
    change_form_template = "admin/tool_form.html"
    list_display = ["name", "server", "status", "mode", "tier", "needed_scopes"]
    list_editable = ["mode", "tier"]
    list_filter = [StatusFilter, "active", "server", "mode", "tier"]
    list_select_related = ["server"]
    search_fields = ["name", "remote_name", "scopes__name", "tags"]
    filter_horizontal = ["scopes"]
    inlines = [ArgumentScopeInline]
    readonly_fields: ClassVar[Any] = ["availability", "covered_by", _PINNED, _UNPINNED, *_SHOWN]
    actions = [*SwitchedAdmin.actions, "accept_change"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tool]:
        return super().get_queryset(request).prefetch_related("scopes")

    def get_fieldsets(self, request: HttpRequest, obj: Tool | None = None) -> list[Any]:
        editing = obj is None or self.has_change_permission(request, obj)
        folded = [] if obj and obj.mode == Mode.CONTACT else ["collapse"]
        fieldsets = self.with_other_columns(
            [
                (
                    None,
                    {
                        "fields": [
                            "name",
                            *(["availability", "covered_by"] if obj else []),
                            "server",
                            "remote_name",
                            "active",
                        ]
                    },
                ),
                ("Who can call it", {"fields": ["mode", "read_when", "tier", "scopes", "tags"]}),
                (
                    "When it waits for a person",
                    {"fields": ["approvers", "quorum", "self_approval", "expires", "allowances"]},
                ),
                ("Showing it to the approver", {"fields": PREVIEW if editing else [_PREVIEW]}),
                ("Undoing it", {"fields": UNDO if editing else [_UNDO]}),
                ("Its results", {"fields": ["labels", "remember", *(MASK if editing else [_MASK])]}),
                ("Contacting people", {"fields": CONTACT if editing else [_CONTACT], "classes": folded}),
            ],
            but=(*NESTED, "unpinned"),
        )
        if obj and obj.server and obj.server.client:
            # No server lists it, so it has no pin.
            return fieldsets
        definition = {"fields": [_PINNED, *([_UNPINNED] if obj and obj.unpinned else [])], "classes": ["collapse"]}
        return [*fieldsets, ("Definition", definition)] if obj else fieldsets

    def save_row(self, request: HttpRequest, row: Tool) -> None:
        # The row may have been edited from outside, so what this page cannot set comes from the policy in force.
        in_force = current_policy().snapshot.tools.get(row.name)
        row.unpinned = list(in_force.unpinned) if in_force else []
        super().save_row(request, row)

    def also_saved(self, row: Tool) -> object:
        return row.pinned, list(row.argument_scopes.values_list("path", "scope"))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if (tool := context["original"]) and tool.served is not None:
            context["served_diff"] = _change_of(tool)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description="Accept the change to selected tools…", permissions=["change"])
    def accept_change(self, request: HttpRequest, tools: QuerySet[Tool]) -> HttpResponse | None:
        changed = [tool for tool in tools if tool.served is not None]
        if not changed:
            self.message_user(request, "None of these tools has a change to accept.", messages.WARNING)
            return None
        if "confirmed" not in request.POST:
            changes = [(tool, pin_of(tool.served), _change_of(tool)) for tool in changed]
            context = self.admin_site.each_context(request) | {"title": "Accept changes", "changes": changes}
            return TemplateResponse(request, "admin/accept_change.html", context)
        for tool in changed:
            accept_change(tool, request.POST.get(f"seen-{tool.pk}", ""))
            self.log_change(request, tool, "Accepted the changed definition.")
        names = names_of(changed)
        attempt_of(request).change.summary = f"Accept the changed definition of {names}"
        self.message_user(request, f"Accepted: {names}.")
        return None

    def status(self, tool: Tool) -> str:
        if tool.missing or tool.served is not None:
            return badge("Missing" if tool.missing else "Changed", "bad")
        if not tool.active:
            return badge("Switched off", "off")
        return badge("Withheld", "bad") if withheld_because(current_policy(), tool.name) else badge("Offered", "good")

    @admin.display(description="Status")
    def availability(self, tool: Tool) -> str:
        policy = current_policy()
        if reason := withheld_because(policy, tool.name):
            unlisted = tool.server and not (tool.server.client or tool.pinned or tool.served)
            advice = " Sync its server to find it." if unlisted else ""
            advice = advice or f" {change_advice(tool.name, tool.served)}".rstrip()
            return visible(f"Withheld from every agent: {reason}.{advice}")
        agents = [name for name, agent in policy.agents.items() if is_listed(policy, agent, policy.tools[tool.name])]
        if not agents:
            return "No agent has the scopes, clearance and autonomy for it yet."
        if client := policy.tools[tool.name].client:
            return visible(f"{client} runs it itself, and may ask for it as {', '.join(agents)}.")
        return f"Offered to {', '.join(agents)}."

    def covered_by(self, tool: Tool) -> str:
        """Also while it is switched off, so that whoever switches it on knows what would let it run unattended."""
        guards = current_policy().guards.get(tool.name, Guards())
        named = [f"rule {rule.name} ({rule.spec.then})" for rule in guards.rules]
        named += [f"precondition {each.name}" for each in guards.preconditions]
        named += [f"budget {each.name}" for each in guards.budgets]
        return visible(", ".join(named)) or "No rule, precondition or budget."

    @admin.display(description="scopes")
    def needed_scopes(self, tool: Tool) -> str:
        return ", ".join(map(str, tool.scopes.all())) or "-"


def _change_of(tool: Tool) -> str:
    """Against the pin in force: the row's own may have been edited from outside to hide a difference."""
    pin = current_policy().snapshot.pins.get(tool.name)
    return diff(pin.definition if pin else None, tool.served)
