"""Which rows of a log stand in for each of a policy's decisions, when episodes are stitched.

A policy that was fitted on the other folds is matched only to the rows of its own fold.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array
from sparse_lspi.features.placing.scaling import Scaling
from sparse_lspi.offline.choices import LEAST_HEED, MATCHED_INPUTS, NEIGHBOURHOOD
from sparse_lspi.offline.critic import Critic, Critics, Pairs
from sparse_lspi.offline.fingerprint import row_hashes
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.stitching import Cases, Chain

_APART = 1e4
_PROBED_ROWS, _PROBED_NUMBERS = (16, 256), 2**24
_SCALED_ROWS, _SPACED_ROWS = 10_000, 500


class Matching:
    """States are near if they agree in the inputs that matter to the `critic`."""

    def __init__(self, log: Log, critics: Critics, critic: Critic) -> None:
        self._log, self._logged, self._critic = log, critics.logged, critic
        self._rows, self._size = np.arange(len(log.batch)), critics.inputs.size

    def chain(
        self, pairs: Pairs, states: Array, folds: int, onward: sparse.csr_array
    ) -> tuple[Chain, Array]:
        """For decisions that make these `pairs` in the log's states of these numbers.

        The flags mark those that have no row with their action in their neighbourhood.
        """
        from scipy.spatial.distance import pdist

        cases = Cases.of(self._keys(self._logged, self._rows, folds))
        points = self._points(self._logged, self._rows, folds), self._points(pairs, states, folds)
        some = np.unique(points[0][:: 1 + len(self._rows) // _SPACED_ROWS, :-1], axis=0)
        share = (len(self._rows) / folds) ** (NEIGHBOURHOOD - 1)
        reach = float(np.quantile(pdist(some), share)) if len(some) > 1 else 0.0
        links, far = cases.nearest(cases.find(self._keys(pairs, states, folds)), *points, reach)
        return Chain(links, cases.rows, onward), far

    def table(
        self, pairs: Pairs, states: Array, folds: int, onward: sparse.csr_array
    ) -> tuple[Chain, Array, Array]:
        """The chain of exact matches, which decisions it knows, and which the whole log lacks.

        A decision that only other folds have data for counts as the logger's in that state.
        """
        links, rows, known = [], [], np.zeros(len(states), bool)
        lacking = ~np.isin(self._keys(pairs, states, 1), self._keys(self._logged, self._rows, 1))
        for acted in (True, False):
            cases = Cases.of(self._keys(self._logged, self._rows, folds, acted))
            found = cases.find(self._keys(pairs, states, folds, acted))
            links.append(cases.links(np.where(known | lacking, -1, found)))
            rows.append(cases.rows)
            known |= (found >= 0) & ~lacking
        joined, shares = sparse.hstack(links, "csr"), sparse.vstack(rows, "csr")
        if self._log.gamma == 1:  # A few rows may close a loop that never ends.
            ends = 1.0 * ~np.isin(self._rows, self._log.going_on)
            endless = Chain(joined, shares, onward).values(ends, ~known) <= 0
            joined, known = sparse.diags_array(1.0 * ~endless) @ joined, known & ~endless
            lacking |= endless & (folds == 1)
        return Chain(joined, shares, onward), known, lacking

    def means(self, targets: Array, folds: int) -> tuple[Array, Array]:
        """For each row, the mean target of its case, and its own share in that."""
        rows = Cases.of(self._keys(self._logged, self._rows, folds)).rows
        return (rows @ targets) @ (rows > 0), rows.sum(axis=0)

    def _keys(self, pairs: Pairs, states: Array, folds: int, acted: bool = True) -> Array:
        design = pairs.design
        groups = design.groups if acted else design.groups // self._size
        hashes = row_hashes(pairs.inputs)[design.rows]
        return hashes ^ row_hashes(groups + 0.5, self._folds(states, folds))

    def _folds(self, states: Array, folds: int) -> Array:
        return np.asarray(self._log.parts[self._log.origins[states]] % folds)

    def _points(self, pairs: Pairs, states: Array, folds: int) -> Array:
        columns, scaling, weights = self._metric
        places = (scaling.apply(pairs.inputs[:, columns].astype(float)) * weights)[
            pairs.design.rows
        ]
        strata = pairs.design.groups * folds + self._folds(states, folds)
        return np.column_stack([places, _APART * strata])

    @cached_property
    def _metric(self) -> tuple[Array, Scaling, Array]:
        """The inputs that matter most, and their scales and weights, by permutation importance."""
        u, design = self._logged.inputs, self._logged.design
        count = int(np.clip(_PROBED_NUMBERS / u.shape[1] ** 2, *_PROBED_ROWS))
        rows = self._rows[:: 1 + len(self._rows) // count]
        probe, about = u[design.rows[rows]], (design.groups[rows], design.folds[rows])
        usual, other = self._critic.at(probe, *about), np.random.default_rng(0).permutation(probe)
        swapped = (np.where(column, other, probe) for column in np.eye(u.shape[1], dtype=bool))
        effects = np.array([np.std(self._critic.at(x, *about) - usual) for x in swapped])
        flat = effects.max() <= 1e-6 * np.abs(usual).max()
        weights = np.ones(len(effects)) if flat else np.maximum(effects / effects.max(), LEAST_HEED)
        weights[self._critic.inputs.width :] = 1.0  # The action's, if any.
        columns = np.argsort(-weights, kind="stable")[:MATCHED_INPUTS]
        sample = u[:: 1 + len(u) // _SCALED_ROWS, columns].astype(float)
        return columns, Scaling.of(sample), weights[columns]
