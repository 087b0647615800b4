from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0022_own_credentials"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
                ("place", models.TextField(default="")),
                ("notice", models.TextField(default="")),
                ("answer", models.TextField(default="")),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(condition=~models.Q(answer=""), fields=["at"], name="sent_form_with_answer")],
            },
        ),
    ]
