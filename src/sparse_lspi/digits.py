"""Numbers as text, with no more digits than a reader needs."""

from collections.abc import Sequence
from itertools import pairwise


def short_number(number: float, digits: int = 3) -> str:
    """So many significant digits, or the whole number where that has more."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e9 else f"{number:.{digits}g}"


def distinct_numbers(
    numbers: Sequence[float], digits: int = 3, close: float = 0.0, commas: str = ""
) -> list[str]:
    """With as many more digits as it takes to tell apart those that are not `close`.

    `commas` goes between the thousands.

    >>> distinct_numbers([1000.25, 1000.75, 1001.25])
    ['1000.2', '1000.8', '1001.2']
    """
    order = sorted(range(len(numbers)), key=numbers.__getitem__)
    apart = [(i, k) for i, k in pairwise(order) if numbers[k] > numbers[i] + close]
    for more in range(digits, 18):
        texts = [short_number(number, more).replace(",", commas) for number in numbers]
        if all(texts[i] != texts[k] for i, k in apart):
            break
    return texts
