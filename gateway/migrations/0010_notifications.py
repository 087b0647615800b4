from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gateway", "0009_server_tokens")]
