"""Rules, preconditions, budgets and the lists that their expressions use. Decisions read snapshots of these rows."""

from django.db import models

from gateway.models.columns import JsonText


class NamedList(models.Model):
    name = models.CharField(max_length=64, unique=True, help_text="Expressions know it as lists.NAME.")
    values = JsonText(default=list, blank=True)

    class Meta:
        verbose_name = "list"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Guard(models.Model):
    name = models.CharField(max_length=64, unique=True, help_text="Replies and audit entries name it.")
    active = models.BooleanField(default=True)
    tools = JsonText(default=list, blank=True, help_text="With no tools, servers or tags, it covers every tool.")
    servers = JsonText(default=list, blank=True, help_text="It also covers each tool of these servers.")
    tags = JsonText(default=list, blank=True, help_text="It also covers each tool that has one of these tags.")
    agents = JsonText(default=list, blank=True, help_text="With none, it covers every agent.")

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Rule(Guard):
    when = models.TextField(default="true", help_text="A CEL condition, such as args.amount <= 100.")
    then = models.CharField(
        max_length=5,
        choices=[(verdict, verdict) for verdict in ("deny", "ask", "allow")],
        help_text="Deny beats ask, and ask beats allow. Allow lets an agent with autonomy act write unattended.",
    )
    message = models.TextField(blank=True, help_text="What the agent and the approver are told.")
    approvers = models.CharField(
        max_length=150,
        blank=True,
        help_text="With ask: the group that must approve, in place of the tool's. @requester is the call's own person.",
    )
    quorum = models.PositiveIntegerField(
        null=True, blank=True, help_text="With ask: how many must approve. Alone, it only ever raises the number."
    )


class Precondition(Guard):
    after = models.CharField(max_length=128, help_text="The tool that the same run must have called first.")
    match = JsonText(default=dict, blank=True, help_text="This call's argument, and the earlier call's that equals it.")
    within = models.CharField(max_length=20, blank=True, help_text="How long the earlier call counts, such as 15m.")
    require = JsonText(default=dict, blank=True, help_text="Named CEL conditions, which can use earlier.result.")
    cite = models.TextField(blank=True, help_text="The regulation or policy that a denial cites.")


class Budget(Guard):
    per = models.TextField(default="agent", help_text="agent, run, person, or an expression such as args.party.")
    cost = models.TextField(default="1", help_text="1 counts calls. An expression such as args.amount sums it.")
    limit = models.CharField(max_length=100)
    window = models.CharField(max_length=20, blank=True, help_text="Sliding, such as 24h. Empty means for good.")
    over = models.CharField(max_length=4, choices=[("deny", "deny"), ("ask", "ask")], default="deny")
    enforce_when = models.TextField(default="true", help_text="Use always counts. The limit holds while this is true.")
