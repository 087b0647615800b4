import pytest

from gateway.admin.site import site as admin_site
from gateway.policy.written.sections import FILE_SECTIONS, SPECS
from gateway.registry.rows import model_of


@pytest.mark.parametrize("section", [section for section in FILE_SECTIONS if section in SPECS])
def test_each_key_of_a_section_has_a_column(section):
    columns = {field.name for field in model_of(section)._meta.get_fields()}
    assert {"name", *SPECS[section].model_fields} <= columns


@pytest.mark.parametrize("section", FILE_SECTIONS)
def test_each_section_has_an_admin_page_that_adopts_its_rows(section):
    assert section in admin_site.get_model_admin(model_of(section)).sections
