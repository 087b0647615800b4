"""What the pages would warn of, if one of them showed every row."""

from gateway.models import Action, Allowance, Approval, Run
from gateway.web.against_log.notice import differences


def differences_from_log():
    models = {"requests": Approval, "actions": Action, "runs": Run, "allowances": Allowance}
    ids = {name: list(model.objects.values_list("id", flat=True)) for name, model in models.items()}
    return [each for each in differences(ids, results=True) if not each.unchecked]
