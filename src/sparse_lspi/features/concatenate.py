"""Several bases side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.function import ActionCalls
from sparse_lspi.features.learned.joint import JointUnits


@dataclass(frozen=True)
class Concatenate:
    """The features of all the `parts`, with one constant among them. Sparse if any part is.

    Args:
        parts: A list of bases.

    >>> from sparse_lspi.features import RBF, Polynomial
    >>> from sparse_lspi import LSPI
    >>> agent = LSPI("CartPole-v1", Concatenate([RBF(10), Polynomial(1)]), seed=0).learn(300)
    >>> agent.weights.shape
    (2, 15)
    """

    parts: Sequence[Basis]

    def __post_init__(self) -> None:
        listed = isinstance(self.parts, list | tuple) and self.parts
        if not listed or any(isinstance(p, type) or not isinstance(p, Basis) for p in self.parts):
            raise TypeError(
                f"Concatenate takes a list of bases, such as [RBF(), Polynomial()], "
                f"not {self.parts!r}"
            )

    def fit(self, sample: Sample) -> FeatureMap:
        maps = tuple(part.fit(sample) for part in self.parts)
        if any(isinstance(part, ActionCalls) for part in maps):
            raise ValueError(
                "an ActionFunction shares its weights among the actions, so it cannot be "
                "concatenated; return all the features from that one function"
            )
        if any(isinstance(part, JointUnits) for part in maps):
            raise ValueError(
                "Learned reads actions that are not listed, so it cannot be concatenated; use it "
                "alone, or list the actions with action_grid"
            )
        constants = [i for i, part in enumerate(maps) if part.names[0] == "constant"]
        return SideBySide(maps, tuple(int(i in constants[1:]) for i in range(len(maps))))


@dataclass(frozen=True, eq=False)
class SideBySide(FeatureMap):
    """`skipped` is 1 for a part whose first column repeats an earlier constant, else 0."""

    parts: tuple[FeatureMap, ...]
    skipped: tuple[int, ...]

    @cached_property
    def names(self) -> list[str]:
        named = [(i, name) for i, (p, skip) in enumerate(self._kept) for name in p.names[skip:]]
        uses = Counter(name for _, name in named)
        return [name if uses[name] == 1 else f"{name} [part {i}]" for i, name in named]

    @cached_property
    def size(self) -> int:
        return sum(part.size - skip for part, skip in self._kept)

    def transform(self, x: Array) -> Matrix:
        blocks = [part.transform(x)[:, skip:] for part, skip in self._kept]
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def values(self, x: Array, weights: Array, legal: Array | None = None) -> Array:
        total, start = np.zeros((len(x), *weights.shape[1:])), 0
        for part, skip in self._kept:
            own = np.zeros((part.size, *weights.shape[1:]))
            own[skip:] = weights[start : start + part.size - skip]
            total += part.values(x, own, legal)
            start += part.size - skip
        return total

    @cached_property
    def _kept(self) -> list[tuple[FeatureMap, int]]:
        return list(zip(self.parts, self.skipped, strict=True))
