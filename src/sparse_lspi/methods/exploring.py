"""How an agent strays from its greedy policy while it collects.

An explorer is a function from one flat observation and mask for each lane to an action's index for
each. So a single environment and a vector one are explored alike.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.methods.default_basis import is_large

Choose: TypeAlias = Callable[[Array, Array | None], Array]

LONGEST_HOLD = 20
LONGEST_CIRCLE = 8


@dataclass(frozen=True)
class Exploring:
    """What an explorer may know: the `share` of exploration, and the `batches` so far."""

    coordinates: Coordinates
    actions: AnyActions
    share: float
    batches: Sequence[Transitions]
    rng: np.random.Generator


def first_explorer(exploring: Exploring) -> Choose:
    """Before there is a policy. Holds suit small tasks. In large ones they throw a body over."""
    longest = 1 if is_large(exploring.coordinates, exploring.actions) else LONGEST_HOLD
    return Holding(None, exploring.actions, 1.0, exploring.rng, longest)


def straying(greedy: Choose, exploring: Exploring, holds: bool) -> Choose:
    """The usual explorer for these actions."""
    actions, share, rng = exploring.actions, exploring.share, exploring.rng
    if isinstance(actions, FactoredActions):
        return partial(jitter, greedy, actions, share, rng)
    return Holding(greedy, actions, share, rng, LONGEST_HOLD if holds else 1)


def jitter(
    greedy: Choose,
    actions: FactoredActions,
    share: float,
    rng: np.random.Generator,
    x: Array,
    masks: Array | None,
) -> Array:
    """Strays in each component by itself, so that its effect can be told.

    An amount gets Gaussian noise of `share` times its range. A category is drawn at random in that
    share of the steps.
    """
    indices = greedy(x, masks)
    noisy = np.minimum(np.maximum(indices + rng.normal(0.0, share, indices.shape), 0.0), 1.0)
    if not actions.mask_size:
        return np.asarray(noisy)
    drawn = np.where(
        rng.random(indices.shape) < share, actions.draw_many(rng, len(x), masks), indices
    )
    return np.where(actions.ordered, noisy, drawn)


class Holding:
    """A share of the steps take a random action and hold it. With no `greedy` policy, all do.

    A hold lasts n steps, up to `longest`, with probability ∝ 1/n² (Dabney, Ostrovski & Barreto
    2021). That moves a system with momentum much further than independent draws would.
    """

    def __init__(
        self,
        greedy: Choose | None,
        actions: AnyActions,
        share: float,
        rng: np.random.Generator,
        longest: int = LONGEST_HOLD,
    ) -> None:
        self._greedy, self._actions, self._rng = greedy, actions, rng
        lengths = np.arange(1, longest + 1)
        chances = lengths**-2.0 / np.sum(lengths**-2.0)
        self._cumulative = np.cumsum(chances)[:-1]
        share = 1.0 if greedy is None else share
        self._start = float(share / (share + (1 - share) * (chances @ lengths)))
        self._held: dict[int, list[Any]] = {}

    def __call__(self, x: Array, masks: Array | None) -> Array:
        held = [self._hold(i, None if masks is None else masks[i]) for i in range(len(x))]
        if self._greedy is None or all(index is not None for index in held):
            return np.array(held)
        indices = self._greedy(x, masks)
        for lane, index in enumerate(held):
            if index is not None:
                indices[lane] = index
        return indices

    def _hold(self, lane: int, mask: Array | None) -> Any:
        """The index of the lane's random action, or None."""
        held = self._held.get(lane)
        if not held or (mask is not None and not self._actions.allows(held[0], mask)):
            held = self._held[lane] = []
            if self._rng.random() >= self._start:
                return None
            steps = 1 + self._cumulative.searchsorted(self._rng.random())
            held += [self._actions.draw(self._rng, mask)] * steps
        return held.pop()


class LeastTried:
    """For observations that recur exactly: explores by the action tried least at this one.

    It also does so whenever a lane goes round in circles, which would fill the whole episode.
    """

    def __init__(self, greedy: Choose, exploring: Exploring) -> None:
        actions = exploring.actions
        self._greedy, self._share, self._rng = greedy, exploring.share, exploring.rng
        self._size = actions.mask_size
        self._mixing = self._rng.integers(2**40, size=exploring.coordinates.width)
        self._recent = defaultdict[int, deque[int]](partial(deque, maxlen=LONGEST_CIRCLE))
        self._tried = Counter[tuple[int, int]]()
        for batch in exploring.batches:
            taken = actions.indices(batch.actions).tolist()
            self._tried.update(zip(self._keys(batch.flat_observations), taken, strict=True))

    def __call__(self, x: Array, masks: Array | None) -> Array:
        keys, rng = self._keys(x), self._rng
        strays = [k in self._recent[i] or rng.random() < self._share for i, k in enumerate(keys)]
        indices = np.zeros(len(x), np.intp) if all(strays) else self._greedy(x, masks)
        for lane, key in enumerate(keys):
            if strays[lane]:
                tried = [self._tried[key, a] for a in range(self._size)] + rng.random(self._size)
                indices[lane] = np.where(masks is None or masks[lane], tried, np.inf).argmin()
            self._recent[lane].append(key)
            self._tried[key, int(indices[lane])] += 1
        return indices

    def _keys(self, x: Array) -> Any:
        x = x[:, : len(self._mixing)]
        return np.einsum("...i,i", x, self._mixing, dtype=np.int64, casting="unsafe").tolist()


def partly_greedy(
    explorer: Choose, greedy: Choose, lanes: int, width: int, x: Array, masks: Array | None
) -> Array:
    """Explores in a vector environment, but for its first `lanes`, which measure the policy.

    That policy may be an earlier one, which reads only so many columns of the memory.
    """
    indices = explorer(x, masks)
    indices[:lanes] = greedy(x[:lanes, :width], None if masks is None else masks[:lanes])
    return indices
