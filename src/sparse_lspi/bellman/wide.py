"""The system of a batch with far fewer samples than weights, held in the samples' dimension.

With Φ and Δ = Φ − γΦ′ scaled by D^½, A = ΦᵀΔ is never multiplied out. The projection comes from
the eigenvectors of ΦΦᵀ, one block per action. Rows are sorted by block, so that each block's are
filtered in place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Final, Literal

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.equations import Equations, Samples
from sparse_lspi.bellman.segment import has_action
from sparse_lspi.bellman.sums import Side
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Operator, Product

_HERE: Final = 0
_THERE: Final = 1
_NUMBERS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvectors of one block's Φ·diag(scale)·Φᵀ, over that block's `rows`."""

    rows: slice
    values: Vector
    vectors: Array


@dataclass(frozen=True, eq=False)
class WideEquations(Equations):
    samples: Samples
    size: int
    diagonal: Vector
    white: Callable[[], list[tuple[slice, Array]]]

    @property
    def a(self) -> Operator:
        return Product(Explicit(self._features.T), self.residual.design)

    @cached_property
    def b(self) -> Vector:
        totals = [here.total(targets) for here, _, targets in self.samples.sides()]
        return np.asarray(np.sum(totals, axis=0) / self.samples.count)

    @property
    def m(self) -> Operator:
        return Product(Explicit(self._features.T), Explicit(self._features))

    @property
    def feature_scales(self) -> Vector:
        return np.sqrt(self.diagonal)

    @cached_property
    def residual(self) -> LeastSquares:
        return LeastSquares(Explicit(self._differences()), self._targets)

    def td_errors(self, weights: Vector) -> Vector:
        return self.samples.td_errors(weights)

    def _project(self, ridge: float) -> LeastSquares:
        target = self._targets.copy()
        if ridge == 0:
            design = self._differences()
            for rows, triangle in self.white():
                blas.dtrmm(1.0, triangle, design[rows].T, side=1, trans_a=1, overwrite_b=True)
                target[rows] = triangle @ target[rows]
        else:  # Equation 12 as it stands: Ψ = Φ − γΠΦ′ and y = Πr.
            design = self._add(self._zeros(), _THERE, -self.samples.discount)
            for block in spectra(self.samples, np.full(self.size, 1 / ridge)):
                onto = block.vectors * (block.values / (block.values + 1)) @ block.vectors.T
                design[block.rows] = onto @ design[block.rows]
                target[block.rows] = onto @ target[block.rows]
            self._add(design, _HERE, 1.0)
        return LeastSquares(Explicit(design), target)

    @cached_property
    def _features(self) -> Array:
        return self._add(self._zeros(), _HERE, 1.0)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(_blocks(self.samples), kind="stable")

    @cached_property
    def _targets(self) -> Vector:
        parts = [_roots(here, self.samples) * t for here, _, t in self.samples.sides()]
        return np.concatenate(parts)[self._order]

    def _zeros(self) -> Array:
        return np.zeros((self.samples.count, self.size))

    def _differences(self) -> Array:
        return self._add(self._add(self._zeros(), _HERE, 1.0), _THERE, -self.samples.discount)

    def _add(self, out: Array, which: Literal[0, 1], factor: float) -> Array:
        """Add `factor` times D^½Φ or D^½Φ′ to `out`."""
        places, start = np.argsort(self._order), 0
        for sides in self.samples.sides():
            side = sides[which]
            grid = out.reshape(len(out), side.segment.layout.blocks, -1)
            scale, live = (
                factor * _roots(side, self.samples),
                np.flatnonzero(has_action(side.actions)),
            )
            for index in np.array_split(live, 1 + len(live) * grid.shape[2] // _NUMBERS_AT_ONCE):
                rows = scale[index, None] * side.rows(index)
                grid[places[start + index], side.blocks(index)] += rows
            start += len(side.actions)
        return out


def wide_whitener(samples: Samples, diagonal: Vector, ridge: Vector) -> list[tuple[slice, Array]]:
    """Each block's rows and the upper triangle F with FᵀF = Φ(M + diag ridge)⁻¹Φᵀ, unless F = I."""
    scale = 1 / (ridge if ridge.all() else np.where(diagonal > 0, diagonal, 1.0))
    filters = []
    for block in spectra(samples, scale):
        count, rank = block.vectors.shape
        if count and (ridge.all() or rank < count):
            shrinking = np.sqrt(block.values / (block.values + 1)) if ridge.all() else 1.0
            root = np.zeros((count, count), order="F")
            root[:rank] = (block.vectors * shrinking).T
            filters.append((block.rows, linalg.qr(root, overwrite_a=True, mode="r")[0]))
    return filters


def spectra(samples: Samples, scale: Vector) -> list[Spectrum]:
    sides = [here for here, _, _ in samples.sides()]
    found, start = [], 0
    for block, root in enumerate(np.sqrt(scale).reshape(sides[0].segment.layout.blocks, -1)):
        parts = []
        for side in sides:
            index = np.flatnonzero(side.segment.blocks_of(side.actions) == block)
            parts.append(side.rows(index) * _roots(side, samples)[index, None])
        rows = parts[0] if len(parts) == 1 else np.vstack(parts)
        rows *= root
        values, vectors = np.linalg.eigh(rows @ rows.T)
        keep = values > len(values) * np.finfo(float).eps * values.max(initial=0.0)
        found.append(Spectrum(slice(start, start + len(rows)), values[keep], vectors[:, keep]))
        start += len(rows)
    return found


def _blocks(samples: Samples) -> Array:
    return np.concatenate([segment.blocks_of(segment.actions) for segment, _, _ in samples.parts])


def _roots(side: Side, samples: Samples) -> Vector:
    return np.sqrt(side.segment.weighted(np.ones(len(side.actions))) / samples.count)
