from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0023_sent_forms"),
    ]

    operations = [
        migrations.AddField(model_name="alarm", name="checkpoint", field=gateway.models.columns.JsonText(null=True)),
        migrations.AddField(model_name="alarm", name="failed_at", field=models.DateTimeField(null=True)),
        migrations.AddField(model_name="alarm", name="fault", field=models.TextField(blank=True)),
        migrations.AddField(model_name="alarm", name="suspect", field=models.BigIntegerField(null=True)),
    ]
