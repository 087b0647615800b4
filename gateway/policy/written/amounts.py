"""Money and counts, summed exactly."""

import re
from decimal import Context, Decimal, Inexact

# Wide enough for the largest and the smallest JSON number in one sum. Anything that would round raises.
EXACT = Context(prec=1000, traps=[Inexact])
_WRITTEN = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_LARGEST = Decimal("1e309")


def amount_of(value: object) -> Decimal:
    """A number as it was written, so 0.1 is a tenth. Many APIs send money as text, such as "12.50"."""
    if isinstance(value, bool) or not isinstance(value, int | float | str | Decimal):
        raise ValueError("it is not a number")
    if isinstance(value, str) and not _WRITTEN.fullmatch(value):
        raise ValueError("it is not a plain number such as 1000 or 12.50")
    amount = Decimal(repr(value) if isinstance(value, float) else value)
    if not amount.is_finite() or amount.copy_abs() >= _LARGEST:
        raise ValueError("it is not a finite number")
    if amount < 0:
        raise ValueError("it is negative")
    return amount.copy_abs()


def format_amount(amount: Decimal) -> str:
    return f"{EXACT.normalize(amount):f}"
