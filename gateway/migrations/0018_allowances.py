from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0017_asking_less"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="allowance",
            field=models.CharField(blank=True, max_length=24),
        ),
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("id", models.CharField(max_length=24, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=64)),
                ("person", models.CharField(blank=True, max_length=150)),
                ("run", models.CharField(blank=True, max_length=24)),
                ("tools", gateway.models.columns.JsonText()),
                ("labels", gateway.models.columns.JsonText(default=list)),
                ("condition", models.TextField(blank=True)),
                ("sentence", models.TextField(blank=True)),
                ("salt", models.CharField(blank=True, max_length=32)),
                ("giver", models.CharField(max_length=150)),
                ("given_at", models.DateTimeField(db_index=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("uses", models.PositiveIntegerField(null=True)),
                ("used", models.PositiveIntegerField(default=0)),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_by", models.CharField(blank=True, max_length=150)),
                ("ended_why", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["-given_at"],
                "indexes": [models.Index(fields=["agent", "expires_at"], name="allowance_agent")],
            },
        ),
    ]
