"""The history of the gate. It governs nothing, so it is kept apart from the audit log."""

from django.db import models

from gateway.models.columns import JsonText


class EvalRun(models.Model):
    id = models.CharField(primary_key=True, max_length=32)
    started_at = models.DateTimeField(db_index=True)
    seconds = models.FloatField()
    # It ran elsewhere, so its `policy_version` is another installation's.
    imported = models.BooleanField(default=False)
    policy_source = models.CharField(max_length=16)
    policy_file = models.TextField(blank=True)
    policy_version = models.BigIntegerField(null=True)
    # Compare it with `evals.subjects.policy_digest` of the policy in force, to see whether that has changed.
    policy_digest = models.CharField(max_length=64, db_index=True)
    mutants_skipped = models.BooleanField()
    # The families of mutant that a partial run was kept to.
    only = JsonText(default=list)
    open_paths = JsonText()
    unreviewed = JsonText()
    # These two follow from the rest, and let a listing do without it.
    passed = models.BooleanField()
    scores = JsonText()

    class Meta:
        ordering = ["-started_at", "id"]

    def __str__(self) -> str:
        return self.id


class EvalSuite(models.Model):
    run = models.ForeignKey(EvalRun, models.CASCADE, related_name="suites")
    name = models.TextField()
    file = models.TextField()
    threshold = models.FloatField()
    quality = models.FloatField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class EvalCase(models.Model):
    suite = models.ForeignKey(EvalSuite, models.CASCADE, related_name="cases")
    name = models.TextField()
    line = models.IntegerField()
    status = models.CharField(max_length=16)
    assertions = JsonText()
    error = models.TextField(blank=True)
    seconds = models.FloatField()
    trajectory = JsonText()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class EvalMutant(models.Model):
    run = models.ForeignKey(EvalRun, models.CASCADE, related_name="mutants")
    # The mutant's own id, which is the same in each run.
    key = models.TextField()
    kind = models.CharField(max_length=16)
    description = models.TextField()
    status = models.CharField(max_length=16)
    killed_by = JsonText()
    detail = models.TextField(blank=True)
    place = JsonText()
    line = models.IntegerField(null=True)
    loosens = models.BooleanField()
    offered_case = models.TextField(blank=True)
    advisory = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.key


class GateJob(models.Model):
    """The run of the gate that was last started from a page. There is one row, and `evals.jobs` claims it."""

    id = models.SmallIntegerField(primary_key=True)
    # Empty once the run has ended.
    claim = models.CharField(max_length=32, blank=True)
    started_by = models.TextField(blank=True)
    renewed_at = models.DateTimeField(null=True)
    stage = models.TextField(blank=True)
    done = models.IntegerField(default=0)
    total = models.IntegerField(default=0)
    # Why it left no result.
    failure = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.claim
