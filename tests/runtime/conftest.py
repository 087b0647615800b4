from tests.runtime.races import meanwhile, while_target_is_read  # noqa: F401
