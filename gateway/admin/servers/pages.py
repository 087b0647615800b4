"""Servers. Nothing here can choose what the host runs, or send a stored secret to a new address."""

from functools import partial
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from pydantic import ValidationError

from gateway.admin.base.attempts import attempt_of
from gateway.admin.base.governed import actor_of
from gateway.admin.base.showing import badge, column
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.servers import instructions, sign_in
from gateway.admin.servers.form import HeadersField, ServerForm
from gateway.admin.servers.resources_field import ResourcesField
from gateway.admin.site import site
from gateway.models import Server
from gateway.models.sealing import SealError
from gateway.policy.problems import PolicyError, Problem, problems_in
from gateway.policy.visible import visible
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.catalog import record_catalog
from gateway.registry.in_force import current_policy
from gateway.registry.rows import columns
from gateway.registry.servers.grants import grant_of
from gateway.registry.servers.secrets import split_secrets
from gateway.registry.servers.sync_report import SyncReport, sync_report
from gateway.registry.servers.targets import discover_each

_PROCESS = ("command", "cwd", "env", "pinned_files")
HOST_ONLY = (*_PROCESS, "client", "credentials", "listing_token")
ADDRESS = ("url", "headers")
RESOURCE_KINDS = ("resources", "prompts")

_HOST_COLUMNS = [column(name) for name in _PROCESS]
_PERSONAL_COLUMNS = [column(name) for name in ("credentials", "listing_token", *ADDRESS)]
_FAULT, _DEFAULTS = column("fault"), column("defaults")


@admin.register(Server, site=site)
class ServerAdmin(SwitchedAdmin[Server]):
    introduction = "You can add an HTTP server here. One that runs a command is added on the host."
    form = ServerForm
    change_form_template = "admin/server_form.html"
    list_display = ["name", "status", "address", "its_tools", "seen_at"]
    list_filter = ["active", ("fault", admin.EmptyFieldListFilter)]
    search_fields = ["name", "url"]
    readonly_fields: ClassVar[Any] = [
        *HOST_ONLY,
        *_HOST_COLUMNS,
        *_PERSONAL_COLUMNS,
        _FAULT,
        _DEFAULTS,
        "status",
        "its_tools",
        "seen_at",
    ]
    actions = ["sync", "accept_instructions", *SwitchedAdmin.actions]

    def get_urls(self) -> list[URLPattern]:
        return [*sign_in.urls(self._discover), *super().get_urls()]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        snapshot = current_policy().snapshot
        if (server := context["original"]) and (spec := snapshot.servers.get(server.name)):
            context |= {"can_connect": bool(spec.url and not spec.token_places), "personal": spec.credentials}
            context |= {"grant": grant_of(snapshot, server.name)}
            context |= instructions.page_context(server.name)
        return super().render_change_form(request, context, *args, **kwargs)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Server]:
        return super().get_queryset(request).annotate(tool_count=Count("tools")).order_by("name")

    def get_fieldsets(self, request: HttpRequest, obj: Server | None = None) -> list[Any]:
        state = ["status", *([_FAULT] if obj.fault else []), "its_tools"] if obj else []
        connection: Any = {"fields": ADDRESS}
        if obj and ((held := _in_force(obj.name) or obj).command or held.credentials):
            note = "These change only on the host, with govsite policy apply. Saving keeps the ones in force."
            personal = _PERSONAL_COLUMNS[: 2 if held.command else None] if held.credentials else []
            connection = {"fields": [*(_HOST_COLUMNS if held.command else ()), *personal], "description": note}
        running = ["active", "separate", "timeout", "max_timeout", "start_timeout"]
        if obj and (_in_force(obj.name) or obj).client:
            return [(None, {"fields": ["name", "client", *state, "seen_at", "active"]})]
        fieldsets = [(None, {"fields": ["name", *state, *running]}), ("Connection", connection)]
        if obj and obj.defaults:
            note = "A new tool starts with these, switched off. They change only on the host."
            fieldsets.append(("Its tools", {"fields": [_DEFAULTS], "description": note}))
        keys = "One to a line: scopes, tier, labels, mask.fields, mask.patterns. Indent a further field or pattern."
        fieldsets.append(("Resources and prompts", {"fields": RESOURCE_KINDS, "description": keys}))
        return self.with_other_columns(fieldsets, but=(*HOST_ONLY, *ADDRESS, "defaults"))

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "headers":
            return HeadersField(required=False, help_text=kwargs["help_text"])
        if db_field.name in RESOURCE_KINDS:
            kwargs["form_class"] = ResourcesField
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_row(self, request: HttpRequest, row: Server) -> None:
        # The row may have been edited from outside, so what this page cannot set comes from the policy in force.
        previous, whole_row = _in_force(row.name), attempt_of(request).whole_row
        keeps_connection = previous and (previous.command or previous.client or previous.credentials or not whole_row)
        if previous:
            for name in (*HOST_ONLY, "defaults", *((*ADDRESS, "secrets") if keeps_connection else ())):
                setattr(row, name, getattr(previous, name))
        else:
            row.defaults, row.credentials, row.listing_token = {}, None, ""
        if not keeps_connection:
            _store_secrets(row, previous)
        row.instructions = current_policy().snapshot.instructions.get(row.name, "")
        super().save_row(request, row)

    def response_add(self, request: HttpRequest, obj: Server, post_url_continue: str | None = None) -> Any:
        response = super().response_add(request, obj, post_url_continue)
        self.message_user(request, f"Next, select {obj} and sync it, to find its tools. If it uses OAuth, connect it.")
        return response

    @admin.action(description="Sync selected servers: find new and changed tools", permissions=["change"])
    def sync(self, request: HttpRequest, servers: QuerySet[Server]) -> None:
        # A slow server would hold up every call if it were asked while the log is locked.
        transaction.on_commit(partial(self._discover, request, [server.name for server in servers]))

    @admin.action(description="Accept the instructions of selected servers…", permissions=["change"])
    def accept_instructions(self, request: HttpRequest, servers: QuerySet[Server]) -> None:
        instructions.accept(request, servers)
        self.message_user(request, "Accepted. Agents get these instructions when they next connect.")

    def _discover(self, request: HttpRequest, names: list[str]) -> None:
        snapshot = current_policy().snapshot
        live = {name: spec for name, spec in snapshot.servers.items() if name in names and spec.active}
        found = discover_each({name: (spec, snapshot.secrets.get(name, "")) for name, spec in live.items()})
        for name in names:
            try:
                definitions = found.get(name, Refused("It is switched off. Activate it first."))
                if isinstance(definitions, Refused):
                    raise definitions
                summary = record_catalog(name, definitions, actor=actor_of(request))
            except (Refused, PolicyError) as error:
                self.message_user(request, visible(f"Server {name} was not synced. {error}", keep="\n"), messages.ERROR)
            else:
                self._report(request, name, sync_report(name, summary))

    def _report(self, request: HttpRequest, name: str, report: SyncReport) -> None:
        self.message_user(request, f"Tools of {name}: {report.headline}.")
        server = Server.objects.filter(name=name).values_list("pk", flat=True).first()
        if waiting := [*(f"{capfirst(line)}." for line in report.news), *filter(None, [report.advice])]:
            tools = f"{reverse('admin:gateway_tool_changelist')}?server__id__exact={server}"
            text = format_html('{} <a href="{}">Open its tools</a>', visible(" ".join(waiting)), tools)
            self.message_user(request, text, messages.WARNING)
        if report.new_instructions:
            page = reverse("admin:gateway_server_change", args=[server])
            text = format_html('Nobody has accepted the instructions of {}. <a href="{}">Read them</a>', name, page)
            self.message_user(request, text, messages.WARNING)

    def status(self, server: Server) -> str:
        if not server.active:
            return badge("Switched off", "off")
        if server.fault:
            return badge("Failing", "bad")
        return badge("On", "good") if server.served_instructions is None else badge("On, with new instructions", "off")

    def address(self, server: Server) -> str:
        return visible(server.url or server.client) or "stdio"

    @admin.display(description="Tools", ordering="tool_count")
    def its_tools(self, server: Any) -> str:
        tools = reverse("admin:gateway_tool_changelist")
        return format_html('<a href="{}?server__id__exact={}">{} registered</a>', tools, server.pk, server.tool_count)


def _in_force(name: str) -> Server | None:
    """An unsaved row with the connection that the policy has for this server."""
    snapshot = current_policy().snapshot
    if name not in snapshot.servers:
        return None
    connection = snapshot.servers[name].model_dump(mode="json", include={*HOST_ONLY, *ADDRESS, "defaults"})
    return Server(name=name, secrets=snapshot.secrets.get(name, ""), **connection)


def _store_secrets(row: Server, previous: Server | None) -> None:
    here = ("servers", row.name)
    try:
        typed = ServerSpec.model_validate(columns(row, ServerSpec))
        marked, row.secrets = split_secrets(typed, previous=previous, from_host=False)
    except ValidationError as error:
        raise PolicyError(problems_in(error, here)) from None
    except PolicyError as error:
        raise PolicyError(Problem((*here, *problem.place), problem.message) for problem in error.problems) from None
    except SealError as error:
        raise Refused(str(error)) from None
    row.url, row.headers = marked.url, marked.headers
