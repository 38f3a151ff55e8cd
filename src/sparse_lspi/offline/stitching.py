"""A policy's trajectories, stitched together from the steps of a log.

A case is a distinct pair of state and action in the log. A decision of the policy leads to its own
case if the log has it, and otherwise to the nearest ones. A case leads to each of its rows, and a
row to the decisions in its next state. So where the policy does as the logger did, it follows the
real episode, and it jumps only where they part (Fonteneau, Murphy, Wehenkel & Ernst 2013).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.offline.choices import NEIGHBOURS
from sparse_lspi.solvers.operators import lean

_MOST_STEPS, _NEGLIGIBLE = 2000, 1e-9
_LOOKS_BEFORE_SOLVING, _KRYLOV_STEPS, _RESIDUAL = 3, 150, 1e-7
_STEPS_PER_LOOK, _STEADY, _UNENDING = 12, 1e-3, 1e-4


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases' `keys` and `first` rows, and in `rows` each row's share of its case."""

    keys: Array
    first: Array
    rows: sparse.csr_array

    @classmethod
    def of(cls, keys: Array) -> "Cases":
        """From one key for each row."""
        distinct, first, which, counts = np.unique(keys, True, True, True)
        shares = 1 / counts[which], (which, np.arange(len(keys)))
        return cls(distinct, first, sparse.csr_array(shares, (len(first), len(keys))))

    def find(self, keys: Array) -> Array:
        """The case with each key, or -1."""
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def links(self, found: Array) -> sparse.csr_array:
        """From each decision to the case that was found for it, if any."""
        places = np.flatnonzero(found >= 0), found[found >= 0]
        return sparse.csr_array((np.ones(len(places[0])), places), (len(found), len(self.keys)))

    def nearest(
        self, found: Array, logged: Array, decided: Array, reach: float
    ) -> tuple[sparse.csr_array, Array]:
        """`links`, and from the other decisions to their neighbours within `reach`.

        The rows and decisions are given as points. The flags mark the decisions that have no such
        neighbour. Each of those leads to the nearest case.
        """
        from scipy.spatial import KDTree

        new, k = np.flatnonzero(found < 0), min(NEIGHBOURS, len(self.first))
        links, far = self.links(found), np.zeros(len(found), bool)
        if not len(new):
            return links, far
        tree = KDTree(logged[self.first], balanced_tree=False)
        distances, near = (part.reshape(-1, k) for part in tree.query(decided[new], k, 0.5))
        far[new] = distances[:, 0] > reach
        close = distances <= np.maximum(reach, distances[:, :1])
        shares = (close / close.sum(axis=1, keepdims=True)).ravel()
        return links + sparse.csr_array(
            (shares, (np.repeat(new, k), near.ravel())), links.shape
        ), far


class Chain:
    """`links` goes from decisions to cases, `rows` on to rows, and `onward` back, discounted."""

    def __init__(
        self, links: sparse.csr_array, rows: sparse.csr_array, onward: sparse.csr_array
    ) -> None:
        self._links, self._rows, self._steps = lean(links), rows, lean(rows @ onward)

    def values(self, rewards: Array, extra: Array | float = 0.0) -> Array:
        """Each decision's return, from each row's reward and what each decision adds."""
        first = self._links @ (self._rows @ rewards) + extra
        return _series(lambda values: self._links @ (self._steps @ values), first)

    def visits(self, start: Array, passing: Array | float = 1.0) -> Array:
        """How often each decision is made, discounted. Only those `passing` lead on."""
        links, steps = self._links.T, self._steps.T
        return _series(lambda visits: steps @ (links @ (passing * visits)), start)

    def weights(self, visits: Array) -> Array:
        """How often each row is used."""
        return np.asarray(visits @ self._links @ self._rows)


def _series(step: Callable[[Array], Array], term: Array) -> Array:
    """The sum of `term`, `step(term)` and so on. A steady tail is summed as geometric."""
    total, least = np.zeros(len(term)), _NEGLIGIBLE * np.abs(term).sum()
    for look in range(_MOST_STEPS // _STEPS_PER_LOOK):
        if look == _LOOKS_BEFORE_SOLVING and (rest := _solved(step, term)) is not None:
            return np.asarray(total + rest)
        before, stretch = term, np.zeros(len(term))
        for _ in range(_STEPS_PER_LOOK):
            stretch += term
            term = step(term)
        total += stretch
        if (size := np.abs(term).sum()) <= least:
            return total
        rate = size / np.abs(before).sum()
        if rate < 1 and np.abs(term - rate * before).sum() <= _STEADY * (1 - rate) * size:
            break
    return np.asarray(total + stretch * rate / (1 - rate)) if rate < 1 - _UNENDING else total


def _solved(step: Callable[[Array], Array], term: Array) -> Array | None:
    """The same sum by BiCGSTAB, which is quicker for long trajectories. None if it fails."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    system = LinearOperator((len(term), len(term)), lambda x: x - step(x), dtype=float)
    size = np.linalg.norm(term)
    with np.errstate(all="ignore"):
        x = size * bicgstab(system, term / size, rtol=_RESIDUAL, maxiter=_KRYLOV_STEPS)[0]
        return x if np.linalg.norm(system @ x - term) <= 10 * _RESIDUAL * size else None
