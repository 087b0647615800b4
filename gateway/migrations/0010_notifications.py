from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [("gateway", "0009_server_tokens")]

    operations = [
        migrations.CreateModel(
            name="Alarm",
            fields=[
                (
                    "name",
                    models.CharField(
                        choices=[("verify", "Verify"), ("checkpoint", "Checkpoint")],
                        max_length=20,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("raised_at", models.DateTimeField()),
                ("standing", models.BooleanField(default=True)),
                ("announced", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Lookout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.BigIntegerField()),
                ("reminded_to", models.DateTimeField()),
                ("address", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=24)),
                ("channel", models.CharField(max_length=160)),
                ("recipient", models.CharField(blank=True, max_length=150)),
                ("matters", gateway.models.columns.JsonText(default=list)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("dropped", "Dropped"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField()),
                ("tried_at", models.DateTimeField(null=True)),
                ("fault", models.TextField(blank=True)),
            ],
            options={"indexes": [models.Index(fields=["channel", "recipient", "tried_at"], name="notification_tried")]},
        ),
    ]
