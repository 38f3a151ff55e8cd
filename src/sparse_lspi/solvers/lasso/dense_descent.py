"""The lasso's active-set step when the support is small enough for a dense factor."""

import numpy as np

from sparse_lspi.arrays import Index, Vector
from sparse_lspi.solvers.lasso.cholesky import ActiveCholesky
from sparse_lspi.solvers.lasso.elastic_net import ElasticNet
from sparse_lspi.solvers.lasso.gram import Gram
from sparse_lspi.solvers.solution import NEGLIGIBLE_GAP, unbalanced

_FEWEST_ENTERING = 32
_PASS_COST = 4
"""About how many inner products in a block take as long as one in a pass over the design."""
_ROUNDS = 4
"""Rounds among the known columns, which cost little, for each pass over the whole design."""


class DenseDescent:
    """Lowers the objective by letting entries in by the block, and out as they reach zero.

    The support is factorised once, at the start; after that the factor is only updated.
    """

    def __init__(self, net: ElasticNet, gram: Gram, x: Vector) -> None:
        self._net, self._gram = net, gram
        self._factor = ActiveCholesky()
        self._room = _FEWEST_ENTERING
        # Small entries are the likeliest to leave, and leaving is cheapest from the end.
        held = np.flatnonzero((x != 0) | (net.l1 == 0))
        firmness = np.where(net.l1 == 0, np.inf, np.abs(x) * net.units)
        self._admit(held[np.argsort(-firmness[held])])
        if len(held):
            # Settling the support first costs no pass over the design, and leaves few violations.
            slope = unbalanced(x, gram.pull(x) - net.l2 * x, net.l1)
            self._factor.descend(x, slope, net.sides(x, slope))

    def improve(self, x: Vector, pull: Vector) -> None:
        """Lower the objective by changing x in place, given the loss's negative gradient."""
        net, gram = self._net, self._gram
        self._anticipate(x, pull)
        for round_ in range(_ROUNDS):
            slope = unbalanced(x, pull, net.l1)
            entering = self._worst(np.abs(slope) / net.units)
            if round_ and not len(entering):
                return
            self._admit(entering)
            known, before = gram.known, x.copy()
            if len(self._factor.active):
                self._factor.descend(x, slope, net.sides(x, slope))
            stayed = int(np.count_nonzero(x[entering]))
            self._room = max(_FEWEST_ENTERING, len(self._factor.active) // 4, 2 * stayed)
            move, old, pull = (x - before)[known], pull[known], np.zeros(len(x))
            pull[known] = old - gram.times(move) - net.l2[known] * move

    def _anticipate(self, x: Vector, pull: Vector) -> None:
        """Learn the columns that are closest to entering, which often saves the next pass."""
        closeness = (np.abs(pull) - self._net.l1) / self._net.units
        closeness[(x != 0) | (self._net.l1 == 0)] = -np.inf
        spare = min(self._room, _PASS_COST * len(x) // (1 + len(self._gram.known)))
        closest = np.argsort(-closeness)[: min(self._room, int(np.sum(closeness > 0))) + spare]
        self._gram.learn(closest[np.isfinite(closeness[closest])])

    def _worst(self, violations: Vector) -> Index:
        violations[self._factor.active] = 0
        candidates = np.flatnonzero(violations > NEGLIGIBLE_GAP)
        return candidates[np.argsort(-violations[candidates])[: self._room]]

    def _admit(self, index: Index) -> None:
        if not len(index):
            return
        self._gram.learn(index)
        count = len(self._factor.active)
        rows = self._gram.block(index, np.concatenate([self._factor.active, index]))
        corner = rows[:, count:]
        np.fill_diagonal(corner, corner.diagonal() + self._net.diagonal[index])
        self._factor.append(index, rows[:, :count], corner)
