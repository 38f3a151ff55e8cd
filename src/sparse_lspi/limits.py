"""Limits past which a job is refused before it starts."""

import math
from numbers import Real
from typing import Any

MEMORY_LIMIT = 8 * 2**30
"""The most bytes that any one array may take."""


def as_count(value: Any, name: str, least: int = 1) -> int:
    """A whole number such as 3 or 1e4 as an int. Anything else is refused by name."""
    number: Any = value if isinstance(value, Real) else least - 1
    if not (least <= number < math.inf and number % 1 == 0):
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(number)


def make_counts(settings: object, *names: str, least: int = 1) -> None:
    """Apply `as_count` to these fields of a frozen dataclass, unless they are None."""
    for name in names:
        if (value := getattr(settings, name)) is not None:
            object.__setattr__(settings, name, as_count(value, name, least))


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse `what` if it needs more than `MEMORY_LIMIT`, saying how much it would need."""
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GB of memory, past the limit of "
            f"{MEMORY_LIMIT / 2**30:.0f} GB; {advice}"
        )
