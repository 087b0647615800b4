"""Seeded changes to realistic inputs. GOVSITE_TEST_FUZZ multiplies their number, and GOVSITE_TEST_SEED picks others."""

import os
import signal
import traceback
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from random import Random

TIMES = int(os.environ.get("GOVSITE_TEST_FUZZ", "1"))
SEED = int(os.environ.get("GOVSITE_TEST_SEED", "1"))
# Of processor time, for one input that should take a few milliseconds.
HANG_SECONDS = 3

_ODD_TEXT = [*"\0\r\n\t \x1b\x7f\x85\xa0\u2028\ufeff\u202e\ud800İ²٣😀\"'`\\{}[]()<>$%*?~#:;,.=/-", "9" * 5000, "\r\n"]
_ODD_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    2**64,
    float("inf"),
    float("nan"),
    "",
    " ",
    [],
    {},
    [None],
    [[]],
    {"": {}},
]


class Hang(BaseException):
    """Not an Exception, which the code under test may catch."""


class Fuzzer(Random):
    """`pieces` are those of the language under test."""

    def __init__(self, pieces=()):
        super().__init__(SEED)
        self._pieces = list(pieces) or _ODD_TEXT
        self._faults = {}
        # For the test to count what became of its inputs, and see that they were not all turned away at the door.
        self.ends = Counter()

    def text(self, text):
        for _ in range(self.choice([1, 1, 1, 2, 4])):
            start = self.randint(0, len(text))
            end = start + self.choice([0, 0, 1, 1, 2, 5, 20])
            piece, other = self.choice(self.choice([self._pieces, self._pieces, _ODD_TEXT])), self.randint(0, len(text))
            # A long run finds patterns that backtrack, and parsers that recurse.
            run = (self.choice([piece, text[start:end]])[:20]) * self.choice([2, 2, 30, 1000, 4000])
            middle = self.choice(["", piece, piece, piece, text[other : other + 20], run])
            text = text[:start] if self.random() < 0.03 else text[:start] + middle + text[end:]
        return text

    def bytes(self, text):
        data = text.encode(errors="surrogatepass")
        if self.random() < 0.1:
            at = self.randint(0, len(data))
            return data[:at] + self.randbytes(1) + data[at + 1 :]
        return data

    def value(self, value):
        """A JSON value with one part changed, dropped or renamed."""
        if value and isinstance(value, dict | list) and self.random() < 0.92:
            changed = value.copy()
            key = self.choice(list(value) if isinstance(value, dict) else range(len(value)))
            if (roll := self.random()) < 0.85:
                changed[key] = self.value(value[key])
            elif roll < 0.93 or isinstance(value, list):
                del changed[key]
            else:
                changed[self.text(key)] = changed.pop(key)
            return changed
        if isinstance(value, str) and self.random() < 0.6:
            return self.text(value)
        if self.random() < 0.7:
            return self.choice(_ODD_VALUES + self._pieces[:4])
        for _ in range(self.choice([1, 1, 1, 70, 400])):
            value = self.choice([[value], {"a": value}])
        return value

    def cut(self, data):
        """Into pieces, at any bytes."""
        cuts = sorted({self.randint(0, len(data)) for _ in range(self.choice([1, 3, 40]))} | {0, len(data)})
        return [data[start:end] for start, end in pairwise(cuts)]

    @contextmanager
    def trying(self, given):
        """Notes whatever the block raises, so that one run finds every kind of fault."""
        previous = signal.signal(signal.SIGVTALRM, _hang)
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
        try:
            yield
        except (Exception, Hang) as error:
            frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__]
            ours = [each for each in frames if "/gateway/" in each.filename] or frames
            kind = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            found = f"{str(error)[:200]}\n    from {given!r}"
            self._faults[kind] = min(self._faults.get(kind, found), found, key=len)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)

    def check(self, *ends):
        """No input was at fault, and some came to each of these ends."""
        print(dict(self.ends))
        assert not self._faults, "\n".join(f"{kind}: {found[:900]!a}" for kind, found in self._faults.items())
        assert self.ends.keys() >= set(ends)


def _hang(*_):
    raise Hang
