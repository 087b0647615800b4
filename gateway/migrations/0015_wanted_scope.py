from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0014_server_keys"),
    ]

    operations = [
        migrations.AddField(
            model_name="servergrant",
            name="wanted_scope",
            field=models.TextField(blank=True, default=""),
        ),
    ]
