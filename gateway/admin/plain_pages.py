"""A plain page for each section of the policy file that has none of its own."""

from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.site import site
from gateway.policy.written.sections import FILE_SECTIONS
from gateway.registry.rows import model_of


def register_plain_pages() -> None:
    for model in map(model_of, FILE_SECTIONS):
        if not site.is_registered(model):
            site.register(model, SwitchedAdmin if hasattr(model, "active") else GovernedAdmin)
