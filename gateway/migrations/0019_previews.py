from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0018_allowances"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="preview",
            field=models.TextField(blank=True),
        ),
    ]
