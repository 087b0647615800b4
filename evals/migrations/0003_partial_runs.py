from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [("evals", "0002_gate_job")]

    operations = [
        migrations.AddField("evalrun", "only", gateway.models.columns.JsonText(default=list)),
        migrations.AddField("evalmutant", "advisory", models.BooleanField(default=False)),
    ]
