"""How far the gate has come."""

from django.core.management.base import OutputWrapper

_STEPS_IN_A_LOG = 4


class ProgressLine:
    """One line that rewrites itself on a terminal, and a few lines for each stage in a log."""

    def __init__(self, stream: OutputWrapper) -> None:
        self._stream = stream
        self._logged: tuple[str, int] | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        line, step = f"{stage}: {done} of {total}", (stage, done * _STEPS_IN_A_LOG // max(total, 1))
        if self._stream.isatty():
            self._stream.write(f"\r{line}", style_func=str, ending="\n" if done == total else "")
        elif step != self._logged:
            self._stream.write(line, style_func=str)
        self._logged = step
        self._stream.flush()
