"""With `-p tests.rig.database_tests`, pytest runs only the tests that use a database."""


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if "template_database" not in item.fixturenames])
    items[:] = [item for item in items if "template_database" in item.fixturenames]
