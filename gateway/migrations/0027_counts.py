from typing import Any

from django.db import migrations, models

_ALIKE = ("tool", "kind", "result", "reason", "rule")


def _count_fields() -> list[tuple[str, Any]]:
    return [
        ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
        *((name, models.TextField()) for name in ("agent", *_ALIKE)),
        ("entries", models.BigIntegerField()),
        ("last", models.BigIntegerField()),
    ]


class Migration(migrations.Migration):
    dependencies = [("gateway", "0026_index")]

    operations = [
        migrations.CreateModel(
            name="DayCount",
            fields=[*_count_fields(), ("day", models.DateField()), ("person", models.TextField())],
            options={
                "constraints": [models.UniqueConstraint(fields=("day", "agent", "person", *_ALIKE), name="day_count")],
                "indexes": [models.Index(fields=["agent", "person", "day"], name="day_count_name")],
            },
        ),
        migrations.CreateModel(
            name="UseCount",
            fields=_count_fields(),
            options={"constraints": [models.UniqueConstraint(fields=("agent", *_ALIKE), name="use_count")]},
        ),
    ]
