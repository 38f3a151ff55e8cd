"""Where a log has data for each action, and so where a policy may depart from the logger.

The evidence for an action in a state is how many rows of the log took it there or, for continuous
states, near there. The logger's usual actions are always allowed. Another needs some evidence, and
a lead in value that so many rows would not give by chance. This follows safe policy improvement
with baseline bootstrapping (Laroche, Trichelair & Tachet des Combes 2019).

What runs when an agent acts is written as functions of arrays, so that it can be exported.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sparse_lspi.agent.imitation import Layers, outputs
from sparse_lspi.data.spaces import Array
from sparse_lspi.features.scaling import Scaling

USUAL = 0.3
"""An action is usual if the logger takes it at least this often, relative to its favourite."""
ENOUGH = 1.0
"""The rows of evidence that any other action needs."""
_LEAST_EXPONENT = -30.0


def chances(logits: Array, legal: Array | None) -> Array:
    """The softmax over the legal actions."""
    if legal is not None:
        logits = np.where(legal, logits, -1e30)
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _LEAST_EXPONENT))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def rows_near(u: Array, places: Array, sizes: Array, reach: float) -> Array:
    """A smooth count of the rows about each row of `u`, from clusters of these `sizes`."""
    squares = (u * u).sum(axis=1, keepdims=True) - 2 * u @ places.T + (places * places).sum(axis=1)
    return np.asarray(np.exp(np.maximum(squares / (-2 * reach**2), _LEAST_EXPONENT)) @ sizes)


def modelled_evidence(
    x: Array,
    legal: Array | None,
    scale: Callable[[Array], Array],
    layers: Layers,
    places: Array,
    sizes: Array,
    reach: float,
) -> Array:
    u = scale(x)
    return np.asarray(
        chances(outputs(u, layers), legal) * rows_near(u, places, sizes, reach)[:, None]
    )


def counted_evidence(
    x: Array, legal: Array | None, strides: Array, states: Array, counts: Array
) -> Array:
    codes = x.astype(np.int64) @ strides
    at = np.minimum(np.searchsorted(states, codes), len(states) - 1)
    return np.asarray(counts[np.where(states[at] == codes, at, -1)])


def allowed_actions(
    x: Array,
    legal: Array | None,
    scores: Array | None = None,
    *,
    evidence: Callable[[Array, Array | None], Array],
    margin: float,
    enough: float = ENOUGH,
) -> Array:
    """A mask within `legal`, never empty unless that is. Without `scores`, no lead is asked for."""
    rows = evidence(x, legal)
    if legal is not None:
        rows = np.where(legal, rows, -1.0)
    usual = rows >= USUAL * rows.max(axis=1, keepdims=True)
    known = rows >= enough
    if scores is not None:
        lead = scores - np.where(usual, scores, -np.inf).max(axis=1, keepdims=True)
        known &= lead > margin / np.sqrt(np.maximum(rows, enough))
    return np.asarray(usual | known)


def allowed_range(
    x: Array, scale: Callable[[Array], Array], layers: Layers, below: Array, above: Array
) -> tuple[Array, Array]:
    usual = outputs(scale(x), layers)
    return usual + below, usual + above


@dataclass(frozen=True, eq=False)
class Counted:
    """The evidence in numbered states. The last row of `counts` serves those never seen."""

    strides: Array
    states: Array
    counts: Array

    @property
    def portable(self) -> Callable[[Array, Array | None], Array]:
        return partial(counted_evidence, **vars(self))


@dataclass(frozen=True, eq=False)
class Modelled:
    """The evidence in other states: the logger's chance of an action, times the rows near by."""

    scaling: Scaling
    layers: Layers
    places: Array
    sizes: Array
    reach: float

    @property
    def portable(self) -> Callable[[Array, Array | None], Array]:
        return partial(
            modelled_evidence,
            scale=self.scaling.portable,
            layers=self.layers,
            places=self.places,
            sizes=self.sizes,
            reach=self.reach,
        )


@dataclass(frozen=True, eq=False)
class Support:
    """A mask on listed actions. One with n rows of evidence needs a lead of `margin`/√n."""

    evidence: Counted | Modelled
    margin: float = 0.0

    @cached_property
    def portable(self) -> Callable[..., Array]:
        """`allowed_actions`, as a function of (x, legal, scores=None)."""
        return partial(allowed_actions, evidence=self.evidence.portable, margin=self.margin)


@dataclass(frozen=True, eq=False)
class RangeSupport:
    """A range about the logger's action, in each component of a `Box` action."""

    scaling: Scaling
    layers: Layers
    below: Array
    above: Array

    @property
    def portable_range(self) -> Callable[[Array], tuple[Array, Array]]:
        """From flat observations to (low, high), each of shape (n, components)."""
        return partial(
            allowed_range,
            scale=self.scaling.portable,
            layers=self.layers,
            below=self.below,
            above=self.above,
        )

    def positions(self, x: Array) -> Array:
        """The range as `ActionCode.best` takes it: each component's least, then each's greatest."""
        return np.asarray(np.clip(np.hstack(self.portable_range(x)), 0.0, 1.0))
