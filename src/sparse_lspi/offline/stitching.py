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
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.offline.fingerprint import row_hashes
from sparse_lspi.solvers.operators import lean

_NEIGHBOURS, _SCALED_ROWS = 12, 10_000
_MOST_STEPS, _NEGLIGIBLE = 2000, 1e-9
_LOOKS_BEFORE_SOLVING, _KRYLOV_STEPS, _RESIDUAL = 3, 150, 1e-7
_STEPS_PER_LOOK, _STEADY, _UNENDING = 12, 1e-3, 1e-4


@dataclass(frozen=True, eq=False)
class Cases:
    """Each row's case, each case's first row and count, and each decision's own case or -1."""

    of_rows: Array
    first: Array
    counts: Array
    of_decisions: Array

    @classmethod
    def of(cls, logged: Array, decided: Array) -> "Cases":
        hashes, first, of_rows, counts = np.unique(
            row_hashes(logged), return_index=True, return_inverse=True, return_counts=True
        )
        asked = row_hashes(decided)
        at = np.minimum(np.searchsorted(hashes, asked), len(hashes) - 1)
        order = np.argsort(first)  # In the log's own order, a step leads to a case near in memory.
        number = np.argsort(order)
        own = np.where(hashes[at] == asked, number[at], -1)
        return cls(number[of_rows], first[order], counts[order], own)

    def own(self, chosen: Array) -> sparse.csr_array:
        """Links from the `chosen` decisions, which have cases of their own, to those cases."""
        places = np.flatnonzero(chosen), self.of_decisions[chosen]
        return sparse.csr_array((np.ones(len(places[0])), places), (len(chosen), len(self.first)))

    def nearest(self, logged: Array, decided: Array) -> sparse.csr_array:
        """Links from every decision. The rows and the decisions are given as points."""
        from scipy.spatial import KDTree

        new, k = self.of_decisions < 0, min(_NEIGHBOURS, len(self.first))
        links = self.own(~new)
        if not new.any():
            return links
        tree = KDTree(logged[self.first], balanced_tree=False)
        near = tree.query(decided[new], k, eps=0.5)[1]
        places = np.repeat(np.flatnonzero(new), k), near.ravel()
        return links + sparse.csr_array((np.full(near.size, 1 / k), places), links.shape)

    def reaches(self, links: sparse.csr_array, logged: Array, decided: Array) -> Array:
        """Each decision's mean squared jump, where 1 is that between two rows drawn at random."""
        scaling = Scaling.of(logged[:: 1 + len(logged) // _SCALED_ROWS])
        there, here = scaling.apply(logged[self.first]), scaling.apply(decided)
        squares = links @ np.vecdot(there, there) + np.vecdot(here, here - 2 * (links @ there))
        return np.asarray(np.clip(squares / (2 * there.var(axis=0).sum() or 1.0), 0.0, 1.0))


class Chain:
    """`links` goes from decisions to cases, and `onward` from rows to decisions, discounted."""

    def __init__(self, cases: Cases, links: sparse.csr_array, onward: sparse.csr_array) -> None:
        n = len(cases.of_rows)
        shares = 1 / cases.counts[cases.of_rows], (cases.of_rows, np.arange(n))
        self._links, self._rows = lean(links), sparse.csr_array(shares, (len(cases.first), n))
        self._steps = lean(self._rows @ onward)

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
