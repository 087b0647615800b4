import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0019_previews"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="hooked",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="server",
            name="client",
            field=models.CharField(
                blank=True,
                help_text="For a client that runs these tools itself. It changes only from the host.",
                max_length=64,
            ),
        ),
        migrations.AlterField(
            model_name="action",
            name="state",
            field=models.CharField(
                choices=[
                    ("staged", "Staged"),
                    ("waiting", "Waiting"),
                    ("queued", "Queued"),
                    ("bundled", "Bundled"),
                    ("sending", "Sending"),
                    ("done", "Done"),
                    ("failed", "Failed"),
                    ("unknown", "Unknown"),
                    ("unreported", "Unreported"),
                    ("refused", "Refused"),
                    ("cancelled", "Cancelled"),
                ],
                db_index=True,
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="AwaitedReport",
            fields=[
                ("seq", models.BigIntegerField(primary_key=True, serialize=False)),
                ("use", models.CharField(db_index=True, max_length=64)),
                ("tool", models.CharField(max_length=128)),
                ("until", models.DateTimeField(db_index=True)),
                (
                    "action",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="gateway.action",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="gateway.run"
                    ),
                ),
            ],
        ),
    ]
