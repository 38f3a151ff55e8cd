"""Checks made before any work starts: of a setting's range, and of the memory that a job needs."""

import difflib
import math
import secrets
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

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


def as_seed(seed: Any) -> int:
    """The seed as an int, or a new one for None."""
    return secrets.randbits(31) if seed is None else as_count(seed, "seed", least=0)


def require_positive(**settings: Any) -> None:
    """Refuse a setting, or a list of them, that is not positive and finite."""
    for name, value in settings.items():
        if not (np.size(value) and all(0 < number < math.inf for number in np.ravel(value))):
            raise ValueError(f"{name} takes finite numbers above 0, not {value!r}")


def require_non_negative(**settings: float | None) -> None:
    """Refuse a setting that is negative, infinite or NaN."""
    _require(settings, lambda value: 0 <= value < math.inf, "be a finite number, 0 or more")


def require_below_one(**settings: float | None) -> None:
    """Refuse a setting outside [0, 1)."""
    _require(settings, lambda value: 0 <= value < 1, "be at least 0 and below 1")


def require_up_to_one(**settings: float | None) -> None:
    """Refuse a setting outside [0, 1]."""
    _require(settings, lambda value: 0 <= value <= 1, "lie between 0 and 1")


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse `what` if it needs more than `MEMORY_LIMIT`, saying how much it would need."""
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GB of memory, past the limit of "
            f"{MEMORY_LIMIT / 2**30:.0f} GB; {advice}"
        )


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about a word that is not among the valid ones."""
    valid = list(valid)
    if nearest := difflib.get_close_matches(word.lower(), valid, n=1):
        return f"; did you mean {nearest[0]!r}?"
    return f"; choose from {', '.join(valid)}" if valid else "; there are none to choose from"


def _require(settings: dict[str, Any], holds: Callable[[float], bool], wanted: str) -> None:
    """None passes, since it leaves a setting to its default."""
    for name, value in settings.items():
        if value is not None and not holds(value):
            raise ValueError(f"{name} must {wanted}, not {value}")
