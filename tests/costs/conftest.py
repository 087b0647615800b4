from tests.runtime.races import while_worked_out  # noqa: F401
