from django.db import migrations, models

import gateway.models.columns


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0016_instructions"),
    ]

    operations = [
        migrations.AddField(
            model_name="tool",
            name="allowances",
            field=models.CharField(
                blank=True,
                help_text="For how long at most its approvers may answer ahead, such as 8h. Empty means that they cannot.",
                max_length=20,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="tool",
            name="preview",
            field=gateway.models.columns.JsonText(
                blank=True, help_text="A read whose result is shown to the approver.", null=True
            ),
        ),
        migrations.AddField(
            model_name="tool",
            name="read_when",
            field=models.TextField(
                blank=True,
                help_text="A call for which this is true is a read, as in shell_reads(args.command).",
                null=True,
            ),
        ),
    ]
