"""The cached projection: what every policy's Bellman system on one batch has in common.

M, its factor and b do not depend on the policy, and are computed once per batch. B = ΦᵀDΦ′ depends
on it only through each transition's next action, so a new policy costs products over just the
transitions whose action changed. Transitions can be added and dropped while the features stay.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.equations import Equations, MomentEquations, Samples
from sparse_lspi.bellman.moments import Moments, squared_totals
from sparse_lspi.bellman.segment import NOWHERE, Segment, differ
from sparse_lspi.bellman.sums import BlockSums, Side, SparseSums, Sums
from sparse_lspi.bellman.variables import Variables
from sparse_lspi.bellman.whiteners import whitener
from sparse_lspi.bellman.wide import WideEquations, wide_whitener
from sparse_lspi.data.transitions import Transitions, require_finite
from sparse_lspi.features.layouts.layout import Design, Layout, SharedWeights
from sparse_lspi.limits import require_memory

Rule: TypeAlias = Callable[[Segment, Design, Design], tuple[Array, Vector]]
"""Gives a segment's next actions and targets, from the features of its states and next states."""

SEGMENT_BYTES = 2**28
CACHE_BYTES = 3 * 2**29
"""Features are kept up to this many bytes, or a third of it where states and next states share
them. Those of further segments are computed at each visit."""

_REUSED_BYTES = 2**24
_MOST_RIDGE = 0.5
_LEAST_TILE_RIDGE = 0.1  # However large the batch, some tiles have only a few samples.
_RESIDUE = 1e-12
_LEAST_WIDE = 1000
_MOST_DENSE = 4000
"""Sparse features with more weights per block keep their sums sparse, unless those fill anyway."""
_QUICK_FROM = 5e9  # Multiplications in one sum over the batch: about a tenth of a second.
_DENSE_MATRICES = 4  # B, A, the whitened design and the solver's Gram matrix.


class Projection:
    """The sums over a batch, kept up to date as the policy and the batch change.

    `example` is any part of the batch and `n_samples` the size it is expected to have: together
    they decide how the sums are held. `ridge` is relative to each feature's variance. If it is
    None, it follows the number of weights per sample, and a table (`one_hot`) gets none.
    Unless `exact`, the sums over a large dense batch may use single precision: see `BlockSums`.
    """

    def __init__(
        self,
        layout: Layout,
        example: Transitions,
        n_samples: int,
        ridge: float | None = 0.0,
        one_hot: bool = False,
        exact: bool = False,
    ) -> None:
        self.layout, self._ridge = layout, ridge
        self.size = layout.blocks * layout.features.size
        self.segments: list[Segment] = []
        head = example[:: max(1, len(example) // 16)]
        design = layout.design(head.observations)
        rows = design.rows(slice(None), np.zeros((len(head), *layout.index_shape), dtype=int))
        self.sparse, self.one_hot = one_hot or bool(sparse.issparse(rows)), one_hot
        self._row_bytes = max(_bytes(design.matrix), _bytes(rows)) / len(head)
        self._step = max(1, int(SEGMENT_BYTES / self._row_bytes))
        computed = not self.sparse and not np.may_share_memory(design.matrix, head.observations)
        self._shared = computed and not isinstance(layout, SharedWeights)
        self._room = CACHE_BYTES // 3 if self._shared else CACHE_BYTES
        if computed:  # Features come faster in pieces that reuse memory.
            self._step = min(self._step, max(int(_REUSED_BYTES / self._row_bytes), 4 * self.size))
        self._new_sums = self._choose_sums(rows, n_samples, exact)
        self._sums = self._new_sums() if self._new_sums else None
        self._totals, self._squares, self._b, self._shift = np.zeros((4, self.size))
        self._peaks = np.zeros(layout.features.size)

    @property
    def count(self) -> int:
        return sum(map(len, self.segments))

    @property
    def wide(self) -> bool:
        """Whether the work is done in the samples' dimension, which suits only a small batch."""
        return self._sums is None

    def append(self, batch: Transitions, actions: Array, weights: Vector | None = None) -> None:
        """Add transitions, with their actions numbered from 0."""
        for start in range(0, len(batch), self._step):
            rows = slice(start, start + self._step)
            part = None if weights is None else weights[rows]
            segment = Segment(batch[rows], actions[rows], self.layout, part, self._shared)
            designs = segment.designs()
            values = [_numbers(design.matrix) for design in designs]
            # The batch's own numbers were checked when it was made, and need no second copy.
            if not np.may_share_memory(values[0], batch.observations):
                for numbers in values[self._shared :]:
                    require_finite(numbers, "the matrix of features")
                held = [*(s.kept[1] for s in self.segments if s.kept), designs[1]]
                if (2 - self._shared) * sum(_bytes(there.matrix) for there in held) <= self._room:
                    segment.kept = designs
            self.segments.append(segment)
            self._add(segment, designs[0], 1.0)

    def remask(self, batch: Transitions) -> None:
        """Take the same transitions with other masks, on which no sum depends."""
        start = 0
        for segment in self.segments:
            segment.batch, start = batch[start : start + len(segment)], start + len(segment)

    def drop_oldest(self, count: int) -> None:
        """Forget the first `count` transitions, which must end where an appended batch ended."""
        if count >= self.count > 0 and self._new_sums is not None:  # Quicker than subtracting.
            self.segments.clear()
            self._sums = self._new_sums()
            self._totals, self._squares, self._b = np.zeros((3, self.size))
            self._reset_caches()
            return
        while count > 0:
            segment = self.segments.pop(0)
            designs = segment.designs()
            self._record(segment, *designs, np.full_like(segment.actions, NOWHERE))
            self._add(segment, designs[0], -1.0)
            count -= len(segment)

    def follow(self, rule: Rule) -> int:
        """Move the sums to the policy that `rule` describes, and count the next actions changed."""
        self._shift, changed = np.zeros(self.size), 0
        for segment in self.segments:
            here, there = segment.designs()
            follow, segment.targets = rule(segment, here, there)
            changed += int(np.count_nonzero(differ(follow, segment.follow)))
            self._record(segment, here, there, follow)
            if segment.targets is not segment.batch.rewards:
                extra = segment.targets - segment.batch.rewards
                self._shift += Side(segment, here, segment.actions).total(extra)
        return changed

    def equations(self, discount: float) -> Equations:
        """The system of the policy last followed. Follow one again after changing the batch."""
        n, samples = self.count, self._samples(discount)
        if self._sums is None or self._new_sums is None:
            return WideEquations(samples, self.size, self._squares / n, self._white)
        a, b = self._sums.combine(1 / n, -discount / n), (self._b + self._shift) / n
        return MomentEquations(samples, a, b, self._m(), self._white, self._new_sums)

    def _choose_sums(self, rows: Matrix, n_samples: int, exact: bool) -> Callable[[], Sums] | None:
        blocks, size = self.layout.blocks, self.layout.features.size
        if self.sparse:
            active = (rows != 0).sum() / rows.shape[0]
            if self.one_hot or (self.size > _MOST_DENSE and active**2 < self.size / 8):
                return partial(SparseSums, blocks, size)
        wide = not self.sparse and self.size > max(_LEAST_WIDE, 1.5 * n_samples)
        require_memory(
            8.0 * self.size * (n_samples if wide else self.size) * _DENSE_MATRICES / 2,
            f"a system of {self.size:,} weights ({size:,} features in {blocks} blocks)",
            "use fewer features, or sparse ones",
        )
        quick = not (exact or self.sparse) and n_samples * size**2 > _QUICK_FROM
        return None if wide else partial(BlockSums, blocks, size, quick)

    def _add(self, segment: Segment, here: Design, sign: float) -> None:
        before, side = self._squares.copy(), Side(segment, here, segment.actions).expanded()
        totals, b = side.total(sign * np.stack([np.ones(len(segment)), segment.batch.rewards]))
        self._totals += totals
        self._b += b
        if self._sums is None:
            self._squares += sign * squared_totals(side)
        else:
            self._sums.add_squares(side, sign)
            self._squares = self._sums.diagonal()
            # What is left of a feature that no sample has any more is rounding, not data.
            if (gone := (before > 0) & (self._squares < _RESIDUE * before)).any():
                self._sums.clear(gone)
                self._totals[gone] = self._squares[gone] = self._b[gone] = 0.0
        if self.sparse and sign > 0:
            rows = sparse.csr_array(side.design.rows(slice(None), segment.actions))
            np.maximum.at(self._peaks, rows.indices, np.abs(rows.data))
        self._reset_caches()

    def _reset_caches(self) -> None:
        """Each cache holds this batch's values, so earlier systems keep seeing theirs."""
        n, samples, sums = max(1, self.count), self._samples(0.0), self._sums
        shape = self.layout.blocks, -1
        self.moments = moments = Moments(
            self._totals.reshape(shape) / n,
            self._squares.reshape(shape) / n,
            self._peaks.copy() if self.sparse else None,
            centre=not isinstance(sums, SparseSums),
        )
        self.standardised = cache(partial(Variables.standardised, moments))
        self._m = m = cache(lambda: None if sums is None else sums.squares / n)
        least = _LEAST_TILE_RIDGE if self.sparse and self.layout.blocks > 1 else 0.0
        usual = 0.0 if self.one_hot else min(max((self.size / n) ** 2, least), _MOST_RIDGE)
        relative = usual if self._ridge is None else self._ridge

        # With `self` in it, this would make a cycle, which keeps gigabytes of features alive.
        def factorise() -> Any:
            ridge = moments.ridge(relative)
            if sums is None:
                return wide_whitener(samples, moments.squares.ravel(), ridge)
            return whitener(m(), ridge, sums.precision)

        self._white = cache(factorise)

    def _record(self, segment: Segment, here: Design, there: Design, follow: Array) -> None:
        if self._sums is not None:
            old, new = Side(segment, there, segment.follow), Side(segment, there, follow)
            self._sums.move(Side(segment, here, segment.actions), old, new)
        segment.follow = follow

    def _samples(self, discount: float) -> Samples:
        parts = [(segment, segment.follow, segment.targets) for segment in self.segments]
        return Samples(parts, discount, self.count)


def _numbers(matrix: Matrix) -> Array:
    return np.asarray(matrix.data if sparse.issparse(matrix) else matrix)


def _bytes(matrix: Matrix) -> int:
    return int(12 * matrix.nnz + 8 * matrix.shape[0] if sparse.issparse(matrix) else matrix.nbytes)
