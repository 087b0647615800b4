from gateway.models import notifications, server_tokens, sign_on  # noqa: F401
from gateway.models.approvals import Action, Approval, Vote
from gateway.models.audit import AuditEntry, LogHead, Payload, PolicyVersion
from gateway.models.consents import Consent
from gateway.models.credentials import Agent, CallRate, Key, Pause
from gateway.models.evidence import Checkpoint, Duty, Inspection
from gateway.models.guards import Budget, NamedList, Precondition, Rule
from gateway.models.history import Charge, Observation
from gateway.models.registry import ArgumentScope, Scope, Server, Tool
from gateway.models.runs import Run, Worker

__all__ = [
    "Action",
    "Agent",
    "Approval",
    "ArgumentScope",
    "AuditEntry",
    "Budget",
    "CallRate",
    "Charge",
    "Checkpoint",
    "Consent",
    "Duty",
    "Inspection",
    "Key",
    "LogHead",
    "NamedList",
    "Observation",
    "Pause",
    "Payload",
    "PolicyVersion",
    "Precondition",
    "Rule",
    "Run",
    "Scope",
    "Server",
    "Tool",
    "Vote",
    "Worker",
]
