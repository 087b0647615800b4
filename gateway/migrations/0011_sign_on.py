from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("gateway", "0010_notifications"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="CodeGuard",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("failures", models.PositiveIntegerField(default=0)),
                ("closed_until", models.DateTimeField(null=True)),
                ("spent", models.JSONField(default=dict)),
                ("removals", models.PositiveIntegerField(default=0)),
            ],
        ),
    ]
