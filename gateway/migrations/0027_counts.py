from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0026_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="DayCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.TextField()),
                ("kind", models.TextField()),
                ("result", models.TextField()),
                ("reason", models.TextField()),
                ("rule", models.TextField()),
                ("entries", models.BigIntegerField()),
                ("last", models.BigIntegerField()),
                ("day", models.DateField()),
                ("agent", models.TextField()),
                ("person", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("day", "agent", "person", "tool", "kind", "result", "reason", "rule"), name="day_count"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="UseCount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.TextField()),
                ("kind", models.TextField()),
                ("result", models.TextField()),
                ("reason", models.TextField()),
                ("rule", models.TextField()),
                ("entries", models.BigIntegerField()),
                ("last", models.BigIntegerField()),
                ("agent", models.TextField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("agent", "tool", "kind", "result", "reason", "rule"), name="use_count"
                    )
                ],
            },
        ),
    ]
