from gateway.models.allowances import Allowance
from gateway.models.approvals import Action, Approval, AwaitedReport, Hold, Vote
from gateway.models.audit import AuditEntry, LogHead, Payload, PolicyPart, PolicyVersion
from gateway.models.consents import Consent
from gateway.models.counts import DayCount, UseCount
from gateway.models.credentials import Agent, CallRate, Key, Pause
from gateway.models.effects import Charge, Observation, Remembered
from gateway.models.evidence import Checkpoint, Duty, Inspection
from gateway.models.guards import Budget, NamedList, Precondition, Rule
from gateway.models.index import IndexedEntry, IndexHead
from gateway.models.notifications import Alarm, Lookout, Notification
from gateway.models.registry import ArgumentScope, Scope, Server, Tool
from gateway.models.runs import Run, Worker
from gateway.models.sent_forms import SentForm
from gateway.models.server_tokens import ServerGrant
from gateway.models.sign_on import CodeGuard

__all__ = [
    "Action",
    "Agent",
    "Alarm",
    "Allowance",
    "Approval",
    "ArgumentScope",
    "AuditEntry",
    "AwaitedReport",
    "Budget",
    "CallRate",
    "Charge",
    "Checkpoint",
    "CodeGuard",
    "Consent",
    "DayCount",
    "Duty",
    "Hold",
    "IndexHead",
    "IndexedEntry",
    "Inspection",
    "Key",
    "LogHead",
    "Lookout",
    "NamedList",
    "Notification",
    "Observation",
    "Pause",
    "Payload",
    "PolicyPart",
    "PolicyVersion",
    "Precondition",
    "Remembered",
    "Rule",
    "Run",
    "Scope",
    "SentForm",
    "Server",
    "ServerGrant",
    "Tool",
    "UseCount",
    "Vote",
    "Worker",
]
