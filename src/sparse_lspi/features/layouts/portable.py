"""A layout's scores as a function that needs numpy alone, for an exported policy.

A feature map offers one of two `functools.partial`s of module-level functions: `portable` for its
`transform`, or `portable_values` for its `values`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.layouts.layout import Layout, Searched, SharedWeights, basis_of


def portable_scores(layout: Layout, arranged: Array) -> Callable[[Array, Array | None], Array]:
    """`layout.q_values` with these weights, as a function of flat observations and their masks."""
    if isinstance(layout, Searched):
        return partial(searched_scores, read=layout.features.inputs.portable)
    basis = basis_of(layout)
    if hasattr(basis, "portable_values"):
        values = basis.portable_values
    elif hasattr(basis, "portable"):
        values = partial(weighted_sum, features=basis.portable)
    else:
        raise ValueError(
            f"an agent with {type(basis).__name__} features cannot be exported; train with the "
            "default basis, or export the formula that simplify makes of this agent"
        )
    rows = layout.n_actions if isinstance(layout, SharedWeights) else 1
    return partial(action_scores, values=values, weights=arranged, rows=rows)


def searched_scores(x: Array, legal: Array | None, read: Callable[[Array], Array]) -> Array:
    return read(x)


def weighted_sum(x: Array, weights: Array, features: Callable[[Array], Array]) -> Array:
    return np.asarray(features(x) @ weights)


def action_scores(
    x: Array, legal: Array | None, values: Callable[..., Array], weights: Array, rows: int
) -> Array:
    """The scores in each observation, which has one row of columns or else one for each action."""
    return values(x.reshape(len(x) * rows, -1), weights).reshape(len(x), -1)
