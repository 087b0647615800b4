from gateway.models.approvals import Action, Approval, Vote
from gateway.models.audit import AuditEntry, LogHead, Payload, PolicyVersion
from gateway.models.credentials import Agent, CallRate, Key
from gateway.models.registry import ArgumentScope, Scope, Server, Tool
from gateway.models.runs import Run, Worker

__all__ = [
    "Action",
    "Agent",
    "Approval",
    "ArgumentScope",
    "AuditEntry",
    "CallRate",
    "Key",
    "LogHead",
    "Payload",
    "PolicyVersion",
    "Run",
    "Scope",
    "Server",
    "Tool",
    "Vote",
    "Worker",
]
