"""The names of earlier releases, so that programs written against them keep working.

Govsite itself uses none of them. `gateway/__init__.py` and `evals/__init__.py` install the finder below, and nothing
else imports this module.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType
from typing import Any

# Old name: new name. A name is MODULE, MODULE:NAME or MODULE:CLASS.MEMBER, and a module's line covers every name in it
# that has no line of its own. None marks a part of a mechanism that no longer exists.
MOVED: dict[str, str | None] = {
    "evals.assertions": "evals.cases.assertions",
    "evals.cases": "evals.cases.format",
    "evals.clock": "evals.harness.clock",
    "evals.harness": "evals.harness.playing",
    "evals.memory": "evals.harness.memory",
    "evals.mutation.choices": "evals.mutation.search.choices",
    "evals.mutation.clauses": "evals.mutation.operators.clauses",
    "evals.mutation.guard_operators": "evals.mutation.operators.guards",
    "evals.mutation.operators": "evals.mutation.operators.whole_policy",
    "evals.mutation.rehearsal": "evals.mutation.search.dry_run",
    "evals.mutation.rehearsal:Rehearsal": "evals.mutation.search.dry_run:DryRun",
    "evals.mutation.samples": "evals.mutation.search.samples",
    "evals.mutation.scenarios": "evals.mutation.search.scenarios",
    "evals.mutation.search": "evals.mutation.search.drawing",
    "evals.oracle": "evals.harness.oracle",
    "evals.people": "evals.harness.people",
    "evals.sandbox": "evals.harness.sandbox",
    "evals.scripted": "evals.harness.scripted",
    "evals.slips": "evals.cases.lint",
    "evals.slips:slips": "evals.cases.lint:lint",
    "evals.stage": "evals.harness.stage",
    "evals.suite_files": "evals.cases.files",
    "evals.trajectory": "evals.harness.trajectory",
    "evals.web.history": "evals.web.gate_runs",
    "gateway.admin.drift": "gateway.admin.base.drift",
    "gateway.admin.fields": "gateway.admin.base.fields",
    "gateway.admin.findings": "gateway.admin.base.findings",
    "gateway.admin.governed": "gateway.admin.base.governed",
    "gateway.admin.guarded_form": "gateway.admin.base.guarded_form",
    "gateway.admin.history": "gateway.admin.records",
    "gateway.admin.server_form": "gateway.admin.servers.form",
    "gateway.admin.server_oauth": "gateway.admin.servers.sign_in",
    "gateway.admin.servers": "gateway.admin.servers.pages",
    "gateway.admin.servers:SHELVES": "gateway.admin.servers.pages:RESOURCE_KINDS",
    "gateway.admin.shelf_field": "gateway.admin.servers.resources_field",
    "gateway.admin.shelf_field:ShelfField": "gateway.admin.servers.resources_field:ResourcesField",
    "gateway.admin.showing": "gateway.admin.base.showing",
    "gateway.admin.switched": "gateway.admin.base.switched",
    "gateway.admin.tool_form": "gateway.admin.tools.form",
    "gateway.admin.tools": "gateway.admin.tools.pages",
    "gateway.audit.chain:Outline": "gateway.audit.chain:EntryFields",
    "gateway.audit.checkpoints": "gateway.audit.checkpoints.signing",
    "gateway.audit.delivery": "gateway.audit.checkpoints.delivery",
    "gateway.audit.keyring": "gateway.audit.checkpoints.keyring",
    "gateway.audit.log:Log.hold": "gateway.audit.log:Log.cached",
    "gateway.audit.notes": "gateway.audit.checkpoints.notes",
    "gateway.mcp.handlers:DEADLINE_KEY": "gateway.mcp.exchange:DEADLINE_KEY",
    "gateway.mcp.handlers:current_visit": None,
    "gateway.mcp.plain_calls": "gateway.mcp.calls",
    "gateway.mcp.plain_calls:answer_plain_call": "gateway.mcp.calls:answer_call",
    "gateway.mcp.relay": "gateway.mcp.relay.command",
    "gateway.mcp.relay_headers": "gateway.mcp.relay.headers",
    "gateway.mcp.relay_link": "gateway.mcp.relay.connection",
    "gateway.mcp.relay_link:Link": "gateway.mcp.relay.connection:GatewayConnection",
    "gateway.mcp.shelves": "gateway.mcp.resources",
    "gateway.mcp.shelves:serve_shelves": "gateway.mcp.resources:serve_resources",
    "gateway.models.history": "gateway.models.effects",
    "gateway.notifications.channel": "gateway.notifications.channels.channel",
    "gateway.notifications.chat": "gateway.notifications.channels.chat",
    "gateway.notifications.configured": "gateway.notifications.channels.configured",
    "gateway.notifications.lookout": "gateway.notifications.scanner",
    "gateway.notifications.mail": "gateway.notifications.channels.mail",
    "gateway.notifications.news": "gateway.notifications.scanner",
    "gateway.notifications.webhook": "gateway.notifications.channels.webhook",
    "gateway.policy.amounts": "gateway.policy.written.amounts",
    "gateway.policy.bindings": "gateway.policy.cel.bindings",
    "gateway.policy.blotting": "gateway.policy.masking.text",
    "gateway.policy.blotting:Blotter": "gateway.policy.masking.text:TextMask",
    "gateway.policy.budgets": "gateway.policy.controls.budgets",
    "gateway.policy.check": "gateway.policy.check.whole_policy",
    "gateway.policy.check_expressions": "gateway.policy.check.expressions",
    "gateway.policy.check_expressions:argument_problems": "gateway.policy.check.arguments:argument_problems",
    "gateway.policy.check_expressions:arguments_schema": "gateway.policy.check.arguments:arguments_schema",
    "gateway.policy.check_guards": "gateway.policy.check.guards",
    "gateway.policy.check_undo": "gateway.policy.check.undo",
    "gateway.policy.contact": "gateway.policy.controls.contact",
    "gateway.policy.contact:Delivery": "gateway.policy.controls.contact:Timing",
    "gateway.policy.controls": "gateway.policy.controls.access",
    "gateway.policy.coverage": "gateway.policy.controls.coverage",
    "gateway.policy.credentials": "gateway.policy.controls.credentials",
    "gateway.policy.definitions": "gateway.policy.schema.definitions",
    "gateway.policy.durations": "gateway.policy.written.durations",
    "gateway.policy.embedded": "gateway.policy.masking.embedded_json",
    "gateway.policy.export": "gateway.policy.file.export",
    "gateway.policy.expressions": "gateway.policy.cel.expressions",
    "gateway.policy.fields": "gateway.policy.written.fields",
    "gateway.policy.file": "gateway.policy.file.parsing",
    "gateway.policy.file.parsing:PolicyFile.outline": "gateway.policy.file.parsing:PolicyFile.tree",
    "gateway.policy.forbidden": "gateway.policy.controls.forbidden",
    "gateway.policy.forbidden:shelf_mark": "gateway.policy.controls.forbidden:resources_mark",
    "gateway.policy.forbidden:unmarked_shelves": "gateway.policy.controls.forbidden:unmarked_resources",
    "gateway.policy.functions": "gateway.policy.cel.functions",
    "gateway.policy.funds_verdict": "gateway.policy.builtin_tools.funds_verdict",
    "gateway.policy.guards": "gateway.policy.written.specs",
    "gateway.policy.links": "gateway.policy.cel.links",
    "gateway.policy.lock": "gateway.policy.file.lock",
    "gateway.policy.masked_fields": "gateway.policy.masking.fields",
    "gateway.policy.masked_schemas": "gateway.policy.masking.output_schemas",
    "gateway.policy.masking": "gateway.policy.masking.mask",
    "gateway.policy.masking.text:TextMask.blot": "gateway.policy.masking.text:TextMask.apply",
    "gateway.policy.messages": "gateway.policy.controls.messages",
    "gateway.policy.named_items": "gateway.policy.file.parsing",
    "gateway.policy.named_items:NAMED_SECTIONS": "gateway.policy.written.sections:NAMED_SECTIONS",
    "gateway.policy.names": "gateway.policy.controls.names",
    "gateway.policy.narrowing": "gateway.policy.schema.narrowing",
    "gateway.policy.operands": "gateway.policy.cel.operands",
    "gateway.policy.outline": "gateway.policy.file.yaml_tree",
    "gateway.policy.outline:read_outline": "gateway.policy.file.yaml_tree:read_tree",
    "gateway.policy.paths": "gateway.policy.schema.paths",
    "gateway.policy.permit": "gateway.policy.decisions",
    "gateway.policy.preconditions": "gateway.policy.controls.preconditions",
    "gateway.policy.references": "gateway.policy.cel.references",
    "gateway.policy.results": "gateway.policy.values",
    "gateway.policy.rewriting": "gateway.policy.cel.rewriting",
    "gateway.policy.rules": "gateway.policy.controls.rules",
    "gateway.policy.schemas": "gateway.policy.schema.arguments",
    "gateway.policy.served": "gateway.policy.builtin_tools.definitions",
    "gateway.policy.shelf_masking": "gateway.policy.masking.resources",
    "gateway.policy.shelf_masking:ShelfMask": "gateway.policy.masking.resources:ResourcesMask",
    "gateway.policy.shelves": "gateway.policy.controls.resources",
    "gateway.policy.shelves:decide_shelf": "gateway.policy.controls.resources:decide_resource",
    "gateway.policy.shelves:shelved": "gateway.policy.controls.resources:resources_as_tools",
    "gateway.policy.specs": "gateway.policy.written.specs",
    "gateway.policy.specs:ShelfSpec": "gateway.policy.written.specs:ResourcesSpec",
    "gateway.policy.spellings": "gateway.policy.schema.spellings",
    "gateway.policy.subschemas": "gateway.policy.schema.subschemas",
    "gateway.policy.succession": "gateway.policy.file.applying",
    "gateway.policy.surface": "gateway.policy.controls.tool_list",
    "gateway.policy.syntax": "gateway.policy.cel.syntax",
    "gateway.policy.syntax:node_of": None,
    "gateway.policy.undo": "gateway.policy.controls.undo",
    "gateway.policy.wire:encoded": None,
    "gateway.policy.wire:fields_of": None,
    "gateway.policy.wording": "gateway.policy.file.wording",
    "gateway.policy.written.specs:ServerSpec.shelves": "gateway.policy.written.specs:ServerSpec.resource_specs",
    "gateway.runtime.accounts": "gateway.identity.account_log",
    "gateway.runtime.actions": "gateway.runtime.state.actions",
    "gateway.runtime.actions:binding_of": "gateway.policy.compiled:binding_of",
    "gateway.runtime.admission": "gateway.runtime.calls.admission",
    "gateway.runtime.applying": "gateway.registry.applying",
    "gateway.runtime.approvals": "gateway.runtime.state.approvals",
    "gateway.runtime.background": "gateway.runtime.launching",
    "gateway.runtime.bundles": "gateway.runtime.sending.bundles",
    "gateway.runtime.bundles:deliver": None,
    "gateway.runtime.bundles:enqueue": "gateway.runtime.calls.waiting:join_bundle",
    "gateway.runtime.bundles:next_due": None,
    "gateway.runtime.cancelling:may_cancel": None,
    "gateway.runtime.cancelling:send_unless_cancelled": None,
    "gateway.runtime.catalog": "gateway.registry.catalog",
    "gateway.runtime.changes": "gateway.registry.changes",
    "gateway.runtime.checking": "gateway.runtime.calls.check_approval",
    "gateway.runtime.checking:worth_waiting_for": "gateway.runtime.calls.check_approval:awaited_action",
    "gateway.runtime.client_configs": "gateway.setup.clients.configs",
    "gateway.runtime.client_entries": "gateway.setup.clients.entries",
    "gateway.runtime.connecting": "gateway.registry.servers.sign_in",
    "gateway.runtime.connections": "gateway.runtime.sending.servers",
    "gateway.runtime.consents": "gateway.identity.consents",
    "gateway.runtime.courier": "gateway.runtime.sending.sender",
    "gateway.runtime.courier:Courier": "gateway.runtime.sending.sender:Sender",
    "gateway.runtime.courier:Hand": "gateway.runtime.sending.sender:Claims",
    "gateway.runtime.duties": "gateway.runtime.jobs.periodic",
    "gateway.runtime.edits": "gateway.runtime.approvals.edits",
    "gateway.runtime.effects": "gateway.runtime.state.effects",
    "gateway.runtime.effects:MOST_REMEMBERED": "gateway.policy.effects:MOST_REMEMBERED",
    "gateway.runtime.effects:on_accepting": None,
    "gateway.runtime.entries": "gateway.runtime.state.entries",
    "gateway.runtime.erasure": "gateway.runtime.jobs.erasure",
    "gateway.runtime.errands": "gateway.runtime.sending.pending",
    "gateway.runtime.errands:Errand": "gateway.runtime.sending.pending:PendingSend",
    "gateway.runtime.errands:Outcome": "gateway.runtime.state.outcomes:Outcome",
    "gateway.runtime.errands:Status": "gateway.runtime.state.outcomes:Status",
    "gateway.runtime.errands:Step": "gateway.runtime.sending.pending:Next",
    "gateway.runtime.errands:not_sent": "gateway.runtime.state.outcomes:not_sent",
    "gateway.runtime.first_setup": "gateway.setup.first_setup",
    "gateway.runtime.folders": "gateway.registry.servers.data_folder",
    "gateway.runtime.forwarding:forward": "gateway.runtime.calls.admission:send_now",
    "gateway.runtime.gateway:Gateway.courier": "gateway.runtime.gateway:Gateway.sender",
    "gateway.runtime.grants": "gateway.registry.servers.grants",
    "gateway.runtime.history": "gateway.runtime.state.stored_history",
    "gateway.runtime.importing": "gateway.setup.importing",
    "gateway.runtime.inspections": "gateway.runtime.jobs.verification",
    "gateway.runtime.interventions": "gateway.runtime.approvals.interventions",
    "gateway.runtime.inverses": "gateway.runtime.sending.undo_plans",
    "gateway.runtime.inverses:Reading": "gateway.runtime.sending.undo_plans:TargetState",
    "gateway.runtime.inverses:after_write": None,
    "gateway.runtime.inverses:note_before": "gateway.runtime.sending.targets:note_before",
    "gateway.runtime.inverses:prepare": None,
    "gateway.runtime.inverses:read_target": None,
    "gateway.runtime.inverses:reading_of": "gateway.runtime.sending.targets:state_of",
    "gateway.runtime.inverses:same": "gateway.runtime.sending.targets:same",
    "gateway.runtime.inverses:same_target": "gateway.runtime.sending.targets:same_target",
    "gateway.runtime.inverses:stage_inverse": "gateway.runtime.sending.undo_plans:plan_undo",
    "gateway.runtime.keys": "gateway.identity.keys",
    "gateway.runtime.ledger": "gateway.runtime.state.ledger",
    "gateway.runtime.masks": "gateway.runtime.sending.sender",
    "gateway.runtime.observed:observed_call": "gateway.runtime.calls.pipeline:_observed",
    "gateway.runtime.observed:observed_send": "gateway.runtime.sending.sender:_observed",
    "gateway.runtime.own_calls:Purpose": "gateway.runtime.sending.pending:Purpose",
    "gateway.runtime.own_calls:Then": None,
    "gateway.runtime.own_calls:own_call": None,
    "gateway.runtime.parking": "gateway.runtime.calls.waiting",
    "gateway.runtime.parking:park": "gateway.runtime.calls.waiting:wait_for_person",
    "gateway.runtime.pausing": "gateway.registry.pausing",
    "gateway.runtime.people": "gateway.identity.people",
    "gateway.runtime.pipeline": "gateway.runtime.calls.pipeline",
    "gateway.runtime.pipeline:WAITERS_PER_CALL": "gateway.runtime.calls.waiters:WAITERS_PER_CALL",
    "gateway.runtime.policies": "gateway.registry.in_force",
    "gateway.runtime.policies:PolicyTampered": "gateway.audit.policy_versions:PolicyTampered",
    "gateway.runtime.policies:document_digest": "gateway.audit.policy_versions:document_digest",
    "gateway.runtime.policy_files": "gateway.registry.policy_files",
    "gateway.runtime.principals": "gateway.identity.principals",
    "gateway.runtime.provider_accounts": "gateway.identity.provider_accounts",
    "gateway.runtime.rates": "gateway.runtime.calls.rates",
    "gateway.runtime.recovery": "gateway.runtime.jobs.recovery",
    "gateway.runtime.recovery:renew_lease": "gateway.runtime.jobs.leases:renew_lease",
    "gateway.runtime.refreshing": "gateway.registry.servers.refreshing",
    "gateway.runtime.refusals": "gateway.refusals",
    "gateway.runtime.release": "gateway.runtime.sending.writes",
    "gateway.runtime.release:decide_again": "gateway.runtime.sending.last_check:decide_again",
    "gateway.runtime.release:has_changed": "gateway.runtime.sending.targets:has_changed",
    "gateway.runtime.release:next_in_queue": "gateway.runtime.sending.queues:next_in_queue",
    "gateway.runtime.release:refuse": "gateway.runtime.sending.stopping:refuse",
    "gateway.runtime.release:release": "gateway.runtime.sending.writes:begin",
    "gateway.runtime.repeats": "gateway.runtime.calls.repeats",
    "gateway.runtime.repeats:collect": "gateway.runtime.state.actions:collect",
    "gateway.runtime.repeats:reply_about": "gateway.runtime.state.replies:reply_about",
    "gateway.runtime.replies": "gateway.runtime.state.replies",
    "gateway.runtime.requests": "gateway.runtime.calls.requests",
    "gateway.runtime.restoring": "gateway.runtime.jobs.restoring",
    "gateway.runtime.row_writing": "gateway.registry.row_writing",
    "gateway.runtime.rows": "gateway.registry.rows",
    "gateway.runtime.run_reports": "gateway.runtime.runs.reports",
    "gateway.runtime.run_reports:dashboard_address": "gateway.registry.address:dashboard_address",
    "gateway.runtime.run_states": "gateway.runtime.state.run_states",
    "gateway.runtime.runs": "gateway.runtime.state.runs",
    "gateway.runtime.runs:held_run": "gateway.runtime.state.runs:locked_run",
    "gateway.runtime.second_factors": "gateway.identity.second_factors",
    "gateway.runtime.secrets": "gateway.registry.servers.secrets",
    "gateway.runtime.served": "gateway.runtime.sending.builtin_tools",
    "gateway.runtime.servers": "gateway.registry.servers.targets",
    "gateway.runtime.shelves": "gateway.runtime.calls.resources",
    "gateway.runtime.standing": "gateway.runtime.wording.agents",
    "gateway.runtime.task_runs": "gateway.runtime.runs.task_runs",
    "gateway.runtime.tokens": "gateway.identity.tokens",
    "gateway.runtime.undoing:Undo": "gateway.runtime.state.action_states:Undo",
    "gateway.runtime.undoing:conflict": "gateway.runtime.sending.targets:conflict",
    "gateway.runtime.undoing:is_undoing": "gateway.runtime.sending.queues:is_undoing",
    "gateway.runtime.undoing:move_undo": "gateway.runtime.state.actions:move_undo",
    "gateway.runtime.undoing:next_to_undo": "gateway.runtime.sending.queues:next_to_undo",
    "gateway.runtime.undoing:undo": "gateway.runtime.sending.writes:begin",
    "gateway.runtime.usage": "gateway.runtime.state.usage",
    "gateway.runtime.vitals": "gateway.runtime.jobs.gauges",
    "gateway.runtime.vitals:vitals": "gateway.runtime.jobs.gauges:read_gauges",
    "gateway.runtime.votes": "gateway.runtime.approvals.votes",
    "gateway.runtime.votes:Tally": "gateway.runtime.state.ballots:Tally",
    "gateway.runtime.votes:ballot": "gateway.runtime.state.ballots:ballot",
    "gateway.runtime.votes:has_quorum": "gateway.runtime.state.ballots:has_quorum",
    "gateway.runtime.votes:is_own_call": "gateway.runtime.state.ballots:is_own_call",
    "gateway.runtime.votes:quorums_of": "gateway.runtime.state.approvers:quorums_of",
    "gateway.runtime.votes:tallies": "gateway.runtime.state.ballots:tallies",
    "gateway.runtime.worker": "gateway.runtime.jobs.worker",
    "gateway.signon.sso:Step": "gateway.signon.sso:SignOnView",
    "gateway.upstreams.bearer": "gateway.upstreams.http.bearer",
    "gateway.upstreams.catalog": "gateway.upstreams.tools.catalog",
    "gateway.upstreams.child": "gateway.upstreams.stdio.child",
    "gateway.upstreams.connection:Connection.link": "gateway.upstreams.connection:Connection.transport",
    "gateway.upstreams.connection:connect": "gateway.upstreams.handshake:connect",
    "gateway.upstreams.endpoint": "gateway.upstreams.http.endpoint",
    "gateway.upstreams.endpoint:CONNECT_SECONDS": "gateway.upstreams.http.sockets:CONNECT_SECONDS",
    "gateway.upstreams.endpoint:COURTESY_SECONDS": "gateway.upstreams.http.endpoint:GOODBYE_SECONDS",
    "gateway.upstreams.endpoint:STREAM_END_SECONDS": "gateway.upstreams.http.sockets:STREAM_END_SECONDS",
    "gateway.upstreams.link": "gateway.upstreams.transport",
    "gateway.upstreams.link:Delivery": "gateway.upstreams.transport:Transmission",
    "gateway.upstreams.link:Link": "gateway.upstreams.transport:Transport",
    "gateway.upstreams.link:current_delivery": "gateway.upstreams.transport:current_transmission",
    "gateway.upstreams.pinned_files": "gateway.upstreams.stdio.pinned_files",
    "gateway.upstreams.proposals": "gateway.upstreams.tools.proposals",
    "gateway.upstreams.redaction": "gateway.upstreams.secrets.redaction",
    "gateway.upstreams.relaying": "gateway.upstreams.progress",
    "gateway.upstreams.sensitivity": "gateway.upstreams.secrets.sensitivity",
    "gateway.upstreams.shelves": "gateway.upstreams.resources",
    "gateway.upstreams.shortcut:METHOD": None,
    "gateway.upstreams.shortcut:call_directly": None,
    "gateway.upstreams.shortcut:fits": None,
    "gateway.upstreams.slots": "gateway.upstreams.secrets.slots",
    "gateway.upstreams.sockets": "gateway.upstreams.http.sockets",
    "gateway.upstreams.sockets:ANSWER": None,
    "gateway.upstreams.sockets:ON_SOCKET": None,
    "gateway.upstreams.sockets:for_httpx": None,
    "gateway.upstreams.stderr": "gateway.upstreams.stdio.stderr",
    "gateway.upstreams.watch": "gateway.upstreams.tools.watch",
    "gateway.web.activity": "gateway.web.overview.activity",
    "gateway.web.agents": "gateway.web.registry.agents",
    "gateway.web.approvals": "gateway.web.approvals.pages",
    "gateway.web.approvals:Filters": "gateway.web.approvals.lists:Filters",
    "gateway.web.approvals:HistoryFilters": "gateway.web.approvals.lists:HistoryFilters",
    "gateway.web.approvals:PAGE_SIZE": "gateway.web.approvals.inbox_rows:PAGE_SIZE",
    "gateway.web.approvals:inbox": "gateway.web.approvals.lists:inbox",
    "gateway.web.approvals:inbox_of": "gateway.web.approvals.lists:inbox_of",
    "gateway.web.approvals:with_actions": "gateway.web.approvals.lists:with_actions",
    "gateway.web.audit": "gateway.web.audit.pages",
    "gateway.web.audit:entry": "gateway.web.audit.entry_page:entry",
    "gateway.web.audit:LARGEST_SEQ": "gateway.web.audit.filters:LARGEST_SEQ",
    "gateway.web.audit:TimeField": "gateway.web.audit.filters:TimeField",
    "gateway.web.audit_export": "gateway.web.audit.download",
    "gateway.web.audit_export:COLUMNS": "gateway.audit.exports:COLUMNS",
    "gateway.web.audit_export:cell": "gateway.audit.exports:cell",
    "gateway.web.budgets": "gateway.web.registry.budgets",
    "gateway.web.changes": "gateway.web.live_updates",
    "gateway.web.diffs": "gateway.web.approvals.diffs",
    "gateway.web.editing": "gateway.web.approvals.editing",
    "gateway.web.entries": "gateway.web.audit.entries",
    "gateway.web.entries:Link": "gateway.web.audit.entries:ChainLink",
    "gateway.web.entries:link_faults": "gateway.web.audit.entry_page:link_faults",
    "gateway.web.evidence": "gateway.web.audit.evidence",
    "gateway.web.interventions": "gateway.web.runs.interventions",
    "gateway.web.overview": "gateway.web.overview.page",
    "gateway.web.reach": "gateway.web.registry.reach",
    "gateway.web.routing": "gateway.web.live_updates",
    "gateway.web.runs": "gateway.web.runs.pages",
    "gateway.web.steps": "gateway.web.approvals.steps",
    "gateway.web.steps:Step": "gateway.web.approvals.steps:ShownStep",
    "gateway.web.timeline": "gateway.web.runs.timeline",
    "gateway.web.tools": "gateway.web.registry.tools",
    "gateway.web.trials": "gateway.web.registry.trials",
    "gateway.web.versions": "gateway.web.registry.versions",
}

_OLD_MODULES = frozenset(name.partition(":")[0] for name in MOVED)
_replaced: dict[tuple[str, str], object] = {}


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def _place_of(module: str, name: str) -> tuple[ModuleType, str]:
    """Where a name of an old module is now."""
    if (old := f"{module}:{name}") in MOVED:
        if (new := MOVED[old]) is None:
            raise ImportError(f"{module}.{name} was part of a mechanism that Govsite no longer has.", name=module)
        home, _, name = new.partition(":")
        return import_module(home), name
    if (whole := MOVED.get(module)) is None or name.startswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return import_module(whole), name


class _OldModule(ModuleType):
    """It passes reads and writes of the names that it lacks on to their new places."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self._public_names()
        if self._is_submodule(name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(*_place_of(self.__name__, name))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("__") or name in vars(self) or self._is_submodule(name) or not hasattr(self, name):
            super().__setattr__(name, value)
        else:
            _replaced.setdefault((self.__name__, name), getattr(self, name))
            setattr(*_place_of(self.__name__, name), value)

    def __delattr__(self, name: str) -> None:
        """This is how a test library takes back its patch of a name that the module does not hold itself."""
        if (self.__name__, name) in _replaced:
            setattr(*_place_of(self.__name__, name), _replaced.pop((self.__name__, name)))
        else:
            super().__delattr__(name)

    def _is_submodule(self, name: str) -> bool:
        """Some old modules' names are folders now."""
        return bool(PathFinder.find_spec(f"{self.__name__}.{name}", vars(self).get("__path__", [])))

    def _public_names(self) -> list[str]:
        names = set(vars(import_module(MOVED.get(self.__name__) or self.__name__)))
        names.update(name for name, new in _lines_of(self.__name__) if new and "." not in name)
        return sorted(name for name in names if not name.startswith("_"))


def _lines_of(module: str) -> list[tuple[str, str | None]]:
    return [(old.partition(":")[2], new) for old, new in MOVED.items() if old.startswith(f"{module}:")]


class _Vacated(SourceFileLoader):
    """For a module that has no file any more. The plainer base in `importlib.abc` would slow `govsite hook`."""

    def exec_module(self, module: ModuleType) -> None:
        module.__class__ = _OldModule


class _Changed(SourceFileLoader):
    """For a module that still has a file, and has lost some names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for old, new in _lines_of(module.__name__):
            owner, _, member = old.partition(".")
            if member and new:
                setattr(getattr(module, owner), member, property(attrgetter(new.rpartition(".")[2])))
        module.__class__ = _OldModule


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _OLD_MODULES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Vacated(name, ""))
        spec.loader = _Changed(name, spec.origin)
        return spec
