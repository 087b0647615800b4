import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [("gateway", "0007_shelves"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="used_by",
            field=gateway.models.columns.JsonText(
                blank=True,
                default=list,
                help_text="The groups whose members may connect a client as this agent, by OAuth. Empty means nobody.",
            ),
        ),
        migrations.AddField(
            model_name="key",
            name="replaces",
            field=models.CharField(blank=True, editable=False, max_length=24),
        ),
        migrations.AddField(
            model_name="run",
            name="person",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="tool",
            name="self_approval",
            field=models.BooleanField(
                default=False, help_text="Lets an approver approve a call that was made in their own name, by OAuth."
            ),
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                (
                    "key",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="consent",
                        serialize=False,
                        to="gateway.key",
                    ),
                ),
                ("client_id", models.CharField(db_index=True, max_length=255)),
                ("destination", models.CharField(max_length=500)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="consents",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
    ]
