"""Where a log has data for each action, and so where a policy may depart from the logger.

The evidence for an action in a state is how many rows of the log took it there or, for continuous
states, near there. The logger's usual actions are always allowed. Another needs some evidence, and
a lead in value that so many rows would not give by chance. This follows safe policy improvement
with baseline bootstrapping (Laroche, Trichelair & Tachet des Combes 2019).

What runs when an agent acts is written as functions of arrays, so that it can be exported.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.offline.choices import ENOUGH, USUAL
from sparse_lspi.offline.cloning import Layers, outputs

NEVER = 1e30
"""The margin of a support that allows only the logger's usual actions."""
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


def constant_evidence(x: Array, legal: Array | None, flags: Array) -> Array:
    return np.tile(flags * 1.0, (len(x), 1))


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
    known = (rows >= enough) & (margin < NEVER)
    if scores is not None:
        lead = scores - np.where(usual, scores, -np.inf).max(axis=1, keepdims=True)
        known &= lead > margin / np.sqrt(np.maximum(rows, enough))
    return np.asarray(usual | known)


def allowed_components(
    x: Array,
    legal: Array | None,
    scores: Array | None = None,
    *,
    parts: tuple[tuple[slice, Callable[..., Array]], ...],
    enough: float = ENOUGH,
) -> Array:
    """The masks of some components, end to end. The first score is the state's own value."""
    masks = []
    for flags, allowed in parts:
        own = None if scores is None else scores[:, 1:][:, flags]
        masks.append(allowed(x, None if legal is None else legal[:, flags], own, enough=enough))
    return np.hstack(masks)


def allowed_range(
    x: Array,
    legal: Array | None = None,
    scores: Array | None = None,
    *,
    scale: Callable[[Array], Array],
    layers: Layers,
    below: Array,
    above: Array,
    categories: Callable[..., Array] | None,
    enough: float = ENOUGH,
) -> Array:
    """The flags of the logger's usual categories, if the action has any; then each amount's least
    position, and then each one's greatest."""
    usual = outputs(scale(x), layers)
    flags = [] if categories is None else [categories(x, legal, enough=np.inf)]
    return np.asarray(np.clip(np.hstack([*flags, usual + below, usual + above]), 0.0, 1.0))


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
class Constant:
    """Evidence for one action alone, in every state. The other `flags` are false."""

    flags: Array

    @property
    def portable(self) -> Callable[[Array, Array | None], Array]:
        return partial(constant_evidence, flags=self.flags)


@dataclass(frozen=True, eq=False)
class Support:
    """A mask on listed actions. One with n rows of evidence needs a lead of `margin`/√n."""

    evidence: Counted | Modelled | Constant
    margin: float = 0.0

    @cached_property
    def portable(self) -> Callable[..., Array]:
        """`allowed_actions`, as a function of (x, legal, scores=None)."""
        return partial(allowed_actions, evidence=self.evidence.portable, margin=self.margin)

    def with_margin(self, margin: float) -> "Support":
        return replace(self, margin=margin)

    def chances(self, x: Array, legal: Array | None, indices: Array) -> Array:
        """How likely the logger is to take the actions with these indices."""
        rows = self.evidence.portable(x, legal) * (True if legal is None else legal)
        return np.asarray(rows[np.arange(len(x)), indices] / (rows.sum(axis=1) + 1e-300))


@dataclass(frozen=True, eq=False)
class ComponentSupport:
    """A `Support` for each component of a factored action, which has so many `levels`."""

    parts: tuple[Support, ...]
    levels: tuple[int, ...]

    @cached_property
    def portable(self) -> Callable[..., Array]:
        """`allowed_components`, as a function of (x, legal, scores=None)."""
        return partial(allowed_components, parts=tuple((f, p.portable) for f, p in self._parts))

    @property
    def margin(self) -> float:
        return self.parts[0].margin

    def with_margin(self, margin: float) -> "ComponentSupport":
        return replace(self, parts=tuple(part.with_margin(margin) for part in self.parts))

    def chances(self, x: Array, legal: Array | None, indices: Array) -> Array:
        """How likely the logger is to take the actions with these indices."""
        each = [
            part.chances(x, None if legal is None else legal[:, flags], column.astype(int))
            for (flags, part), column in zip(self._parts, indices.T, strict=True)
        ]
        return np.asarray(np.prod(each, axis=0))

    @property
    def _parts(self) -> list[tuple[slice, Support]]:
        ends = pairwise(accumulate(self.levels, initial=0))
        return [(slice(*flags), part) for flags, part in zip(ends, self.parts, strict=True)]


@dataclass(frozen=True, eq=False)
class RangeSupport:
    """A range about the logger's `Box` action, in positions from 0 to 1 between the bounds.

    An action that has `categories` too keeps to the usual ones.
    """

    scaling: Scaling
    layers: Layers
    below: Array
    above: Array
    categories: ComponentSupport | None = None

    @cached_property
    def portable(self) -> Callable[..., Array]:
        """`allowed_range`, as a function of (x, legal=None, scores=None)."""
        return partial(
            allowed_range,
            scale=self.scaling.portable,
            layers=self.layers,
            below=self.below,
            above=self.above,
            categories=self.categories.portable if self.categories else None,
        )


AnySupport: TypeAlias = Support | ComponentSupport | RangeSupport
