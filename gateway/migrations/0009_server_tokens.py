import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("gateway", "0008_oauth_clients")]

    operations = [
        migrations.CreateModel(
            name="ServerGrant",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("issuer", models.TextField()),
                ("scope", models.TextField(blank=True)),
                ("connected_by", models.TextField()),
                ("connected_at", models.DateTimeField()),
                ("client", models.TextField()),
                ("tokens", models.TextField()),
                ("tried_at", models.DateTimeField(null=True)),
                ("refreshing", models.BooleanField(default=False)),
                ("fault", models.TextField(blank=True)),
                ("lapsed", models.BooleanField(default=False)),
                (
                    "server",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="gateway.server"
                    ),
                ),
            ],
        ),
    ]
