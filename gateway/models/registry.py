"""Servers, their tools, and the scopes that guard them. Decisions read snapshots of these rows, never the rows."""

from django.conf import settings
from django.db import models

from gateway.models.columns import JsonText, choices_of
from gateway.policy.controls.credentials import Mode
from gateway.policy.written.specs import DEFAULT_APPROVERS, GATEWAY_SERVER

TIERS = [(1, "1: metadata"), (2, "2: aggregated or masked"), (3, "3: record-level"), (4, "4: human in the loop")]


class Scope(models.Model):
    name = models.CharField(max_length=100, unique=True, help_text="Such as read:notes. Scopes match exactly.")
    description = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def forbidden(self) -> bool:
        return self.name in settings.GOVSITE_FORBIDDEN_SCOPES


class Server(models.Model):
    """The readable columns hold no secret: `<stored>` stands where one was moved into `secrets`."""

    name = models.CharField(max_length=64, unique=True)
    command = JsonText(default=list, blank=True, help_text="For a stdio server. It changes only from the host.")
    cwd = models.TextField("working folder", blank=True, help_text="It changes only from the host.")
    env = JsonText(default=dict, blank=True, help_text="For a stdio server. It changes only from the host.")
    pinned_files = JsonText(
        default=dict, blank=True, help_text="Files and their SHA-256. It changes only from the host."
    )
    url = models.CharField("URL", max_length=2000, blank=True, help_text="Changing it drops the server's secrets.")
    headers = JsonText(default=dict, blank=True)
    client = models.CharField(
        max_length=64, blank=True, help_text="For a client that runs these tools itself. It changes only from the host."
    )
    secrets = models.TextField(blank=True, editable=False)
    timeout = models.CharField(max_length=20, default="60s", help_text="How long one call may take, such as 60s.")
    # These four are NULL where the spec has None, so that a row can be made straight from a spec.
    start_timeout = models.CharField(  # noqa: DJ001
        max_length=20, null=True, blank=True, help_text="How long it may take to start. Empty means 3m, or the timeout."
    )
    max_timeout = models.CharField(  # noqa: DJ001
        max_length=20,
        null=True,
        blank=True,
        help_text="How long a call that reports progress may go on. Empty means 30m, or the timeout.",
    )
    separate = models.CharField(  # noqa: DJ001
        max_length=10,
        null=True,
        blank=True,
        choices=[(each, each) for each in ("agent", "person", "run")],
        help_text="Each gets a process or connection of its own. Empty means that all share one.",
    )
    credentials = models.CharField(  # noqa: DJ001
        max_length=10,
        null=True,
        blank=True,
        help_text="Whose credential a call carries. It changes only from the host.",
    )
    listing_token = models.TextField(blank=True, help_text="It changes only from the host.")
    defaults = JsonText(default=dict, blank=True, help_text="What its tools start from. It changes only from the host.")
    resources = JsonText(null=True, blank=True, help_text="While this is empty, no agent sees any.")
    prompts = JsonText(null=True, blank=True, help_text="While this is empty, no agent sees any.")
    active = models.BooleanField(default=True, help_text="Switching a server off withholds all of its tools.")
    instructions = models.TextField(blank=True, editable=False)
    # What a gateway last saw. These are no part of the policy.
    served_instructions = JsonText(null=True, editable=False)
    fault = models.TextField(blank=True, editable=False)
    seen_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Tool(models.Model):
    name = models.CharField(max_length=128, unique=True, help_text="The name that agents see.")
    server = models.ForeignKey(
        Server,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="tools",
        help_text="Leave it empty for a tool that the gateway serves itself.",
    )
    remote_name = models.CharField(max_length=255, blank=True, help_text="The server's name for it, if that differs.")
    active = models.BooleanField(default=False, help_text="No agent sees a tool that is switched off.")
    mode = models.CharField(
        max_length=10,
        choices=choices_of(Mode),
        default=Mode.WRITE.value,
        help_text="A read runs at once, and a write waits for a person. A tool that sends data out is a write.",
    )
    # This and `allowances` are NULL where the spec has None.
    read_when = models.TextField(  # noqa: DJ001
        null=True, blank=True, help_text="A call for which this is true is a read, as in shell_reads(args.command)."
    )
    tier = models.PositiveSmallIntegerField(
        choices=TIERS, default=3, help_text="An agent's clearance must cover it. Tier 4 always asks a person."
    )
    scopes = models.ManyToManyField(
        Scope, blank=True, related_name="tools", help_text="An agent needs all of them. With none, no agent reaches it."
    )
    tags = JsonText(default=list, blank=True, help_text="Names by which rules and budgets can select it.")
    labels = JsonText(default=list, blank=True, help_text="Calling it marks the run with these, such as untrusted.")
    remember = JsonText(default=dict, blank=True, help_text="Names in run.seen, each with an expression over result.")
    mask = JsonText(null=True, blank=True, help_text="The fields and patterns that agents never see in its results.")
    contact = JsonText(null=True, blank=True, help_text="For a contact tool: its arguments and each person's ceiling.")
    undo = JsonText(null=True, blank=True, help_text="The call that reverses it, and the read that comes before it.")
    preview = JsonText(null=True, blank=True, help_text="A read whose result is shown to the approver.")
    approvers = models.CharField(
        max_length=150, default=DEFAULT_APPROVERS, help_text="The group whose members decide its requests."
    )
    quorum = models.PositiveIntegerField(default=1, help_text="How many different people must approve.")
    self_approval = models.BooleanField(
        default=False, help_text="Lets an approver approve a call that was made in their own name, by OAuth."
    )
    expires = models.CharField(max_length=20, default="24h", help_text="How long a request waits, such as 24h.")
    allowances = models.CharField(  # noqa: DJ001
        max_length=20,
        null=True,
        blank=True,
        help_text="For how long at most its approvers may answer ahead, such as 8h. Empty means that they cannot.",
    )
    unpinned = JsonText(
        default=list, blank=True, help_text="Places in its definition that may change. It changes only from the host."
    )
    pinned = JsonText(null=True, editable=False)
    # The definition that the server gives now, while that differs from the pinned one.
    served = JsonText(null=True, editable=False)
    missing = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def server_name(self) -> str:
        return self.server.name if self.server else GATEWAY_SERVER


class ArgumentScope(models.Model):
    tool = models.ForeignKey(Tool, models.CASCADE, related_name="argument_scopes")
    path = models.CharField(max_length=255, help_text="Such as assignee, fields.status or updates[].owner.")
    scope = models.ForeignKey(Scope, models.PROTECT, related_name="arguments")

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["tool", "path"], name="one_scope_per_argument")]

    def __str__(self) -> str:
        return self.path
