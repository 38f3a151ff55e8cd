"""The evaluators that a command or a recipe can name."""

import difflib
from collections.abc import Callable
from typing import Any

from sparse_lspi.evaluators.base import Evaluator, Penalised
from sparse_lspi.evaluators.column_weights import ColumnWeights
from sparse_lspi.evaluators.l1_pbr import L1PBR
from sparse_lspi.evaluators.lstd import LSTD

EVALUATORS: dict[str, Callable[..., Evaluator]] = {
    "l1-pbr": L1PBR,
    "l1-pbr-plain": L1PBR,
    "lstd": LSTD,
}
"""Each name's class, whose fields are its settings."""


def named(name: str, **settings: Any) -> Evaluator:
    """The evaluator of this name. Every penalised one gets the same help, unless it is "-plain"."""
    if name not in EVALUATORS:
        nearest = difflib.get_close_matches(name, EVALUATORS, n=1)
        hint = f"did you mean {nearest[0]!r}? " if nearest else ""
        raise ValueError(
            f"there is no evaluator {name!r}; {hint}choose from {', '.join(EVALUATORS)}"
        )
    evaluator = EVALUATORS[name](**settings)
    if isinstance(evaluator, Penalised) and not name.endswith("-plain"):
        return ColumnWeights(evaluator)
    return evaluator
