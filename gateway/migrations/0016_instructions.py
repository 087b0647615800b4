from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0015_wanted_scope"),
    ]

    operations = [
        migrations.AddField(
            model_name="server",
            name="instructions",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="server",
            name="served_instructions",
            field=gateway.models.columns.JsonText(editable=False, null=True),
        ),
    ]
