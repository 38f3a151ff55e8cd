"""The system of a batch with far fewer samples than weights, held in the samples' dimension.

With Φ and Δ = Φ − γΦ′ scaled by D^½, A = ΦᵀΔ is never multiplied out. The projection comes from
the eigenvectors of ΦΦᵀ, one block per action.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparse_lspi.bellman.equations import Equations, Samples
from sparse_lspi.bellman.segment import NOWHERE
from sparse_lspi.bellman.sums import Side
from sparse_lspi.data.spaces import Array
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Operator, Product, Vector


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvectors of one block's Φ·diag(scale)·Φᵀ, over that block's `rows`."""

    rows: Array
    values: Vector
    vectors: Array


@dataclass(frozen=True, eq=False)
class WideEquations(Equations):
    samples: Samples
    size: int
    diagonal: Vector
    white: Callable[[], list[tuple[Array, Array]]]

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
        return LeastSquares(Explicit(self._combine(1.0, -self.samples.discount)), self._targets)

    def td_errors(self, weights: Vector) -> Vector:
        return self.samples.td_errors(weights)

    def _project(self, ridge: float) -> LeastSquares:
        gamma = self.samples.discount
        if ridge == 0:
            filters, differences = self.white(), self._combine(1.0, -gamma)
            design = [(differences[rows].T @ white.T) for rows, white in filters]
            target = [white @ self._targets[rows] for rows, white in filters]
        else:  # Equation 12 as it stands: Ψ = Φ − γΠΦ′ and y = Πr.
            here, there = self._combine(1.0, 0.0), self._combine(0.0, gamma)
            design, target = [], []
            for block in spectra(self.samples, np.full(self.size, 1 / ridge)):
                shrunk = block.vectors * (block.values / (block.values + 1))
                design.append(here[block.rows].T @ block.vectors - there[block.rows].T @ shrunk)
                target.append(self._targets[block.rows] @ shrunk)
        whole = design[0] if len(design) == 1 else np.hstack(design)
        return LeastSquares(Explicit(whole.T), np.concatenate(target))

    @cached_property
    def _features(self) -> Array:
        return self._combine(1.0, 0.0)

    @cached_property
    def _targets(self) -> Vector:
        return np.concatenate([_roots(h, self.samples) * t for h, _, t in self.samples.sides()])

    def _combine(self, of_here: float, of_there: float) -> Array:
        """D^½(`of_here`·Φ + `of_there`·Φ′)."""
        out, start = np.zeros((self.samples.count, self.size)), 0
        for here, there, _ in self.samples.sides():
            grid = out[start : start + len(here.actions)]
            grid = grid.reshape(len(grid), here.segment.layout.blocks, -1)
            for side, factor in ((here, of_here), (there, of_there)):
                live = np.flatnonzero((side.actions != NOWHERE) & (factor != 0))
                scale = factor * _roots(here, self.samples)
                for index in np.array_split(live, 1 + len(live) // 256):
                    grid[index, side.blocks(index)] += scale[index, None] * side.rows(index)
            start += len(grid)
        return out


def wide_whitener(samples: Samples, diagonal: Vector, ridge: Vector) -> list[tuple[Array, Array]]:
    """For each block, its rows and F with FᵀF = Φ(M + diag ridge)⁻¹Φᵀ."""
    if ridge.all():
        blocks = spectra(samples, 1 / ridge)
        return [(s.rows, (s.vectors * np.sqrt(s.values / (s.values + 1))).T) for s in blocks]
    blocks = spectra(samples, 1 / np.where(diagonal > 0, diagonal, 1.0))
    return [(block.rows, block.vectors.T) for block in blocks]


def spectra(samples: Samples, scale: Vector) -> list[Spectrum]:
    sides = [here for here, _, _ in samples.sides()]
    blocks = np.concatenate([side.blocks(np.arange(len(side.actions))) for side in sides])
    found = []
    for block, root in enumerate(np.sqrt(scale).reshape(sides[0].segment.layout.blocks, -1)):
        parts = []
        for side in sides:
            index = np.flatnonzero(side.segment.blocks_of(side.actions) == block)
            parts.append(side.rows(index) * _roots(side, samples)[index, None])
        rows = parts[0] if len(parts) == 1 else np.vstack(parts)
        rows *= root
        values, vectors = np.linalg.eigh(rows @ rows.T)
        keep = values > len(values) * np.finfo(float).eps * values.max(initial=0.0)
        found.append(Spectrum(np.flatnonzero(blocks == block), values[keep], vectors[:, keep]))
    return found


def _roots(side: Side, samples: Samples) -> Vector:
    return np.sqrt(side.segment.weighted(np.ones(len(side.actions))) / samples.count)
