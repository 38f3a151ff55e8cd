"""The best fit with each number of weights: an ℓ1 path proposes terms, and pruning thins them.

A weight belongs to one term and one output. Each step of the path is a proximal Newton step, which
is a lasso. The path alone keeps several near-copies of a term and shrinks them all, so its supports
are solved again without the penalty and lose their least useful weight, one at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.solvers.lasso.solve import solve_lasso
from sparse_lspi.solvers.operators import Explicit, LeastSquares

_PENALTIES = np.geomspace(0.7, 1e-4, 36)  # As shares of the least that keeps every weight zero.
_ENTERING = 8
_RIDGE = 1e-6
_SETTLED = 1e-3
_NEWTON_STEPS = 12
_TRIED = 3


@dataclass(frozen=True, eq=False)
class Examples:
    """Example i predicts `values[states[i]] @ weights @ signs[i]`, for weights (terms, outputs).

    `loss` maps the predictions to the total loss, and to its slope and curvature in each.
    """

    values: Array
    states: Array
    signs: Array
    loss: Callable[[Array], tuple[float, Array, Array]]

    def design(self, support: Array) -> Array:
        """One column for each of these positions in the flattened weights."""
        terms, outputs = np.divmod(support, self.signs.shape[1])
        return np.asarray(self.values[:, terms][self.states] * self.signs[:, outputs])

    def gradient(self, slopes: Array) -> Array:
        by_state = [np.bincount(self.states, s * slopes, len(self.values)) for s in self.signs.T]
        return np.asarray(np.array(by_state) @ self.values).T.ravel()


@dataclass(frozen=True, eq=False)
class _Fit:
    support: Array
    weights: Array
    loss: float


def fits_by_count(examples: Examples, prices: Array, most: int) -> dict[int, Array]:
    """Weights of shape (terms, outputs) by how many are nonzero, up to `most`.

    `prices` weighs each term's penalty, and is 0 for the constant. The values should be scaled.
    """
    outputs = examples.signs.shape[1]
    prices, best, pruned_at = np.repeat(prices, outputs), dict[int, _Fit](), 0
    supports = list(_path(examples, prices, 2 * most + 4))
    for at, start in enumerate(supports, 1):
        size = int(np.count_nonzero(prices[start.support]))
        if size >= 1.5 * pruned_at + 1 or at == len(supports):
            pruned_at = size
            for fit in _pruned(examples, start, prices):
                count = len(fit.support)
                if count <= most and (count not in best or fit.loss < best[count].loss):
                    best[count] = fit
    tables = {count: np.zeros(len(prices)) for count in sorted(best)}
    for count, table in tables.items():
        table[best[count].support] = best[count].weights
    return {count: table.reshape(-1, outputs) for count, table in tables.items()}


def _path(examples: Examples, prices: Array, most: int) -> Iterator[_Fit]:
    """The ℓ1-penalised fit as the penalty falls, until `most` penalised weights are in use."""
    support = np.flatnonzero(prices == 0)
    design = examples.design(support)
    weights, loss, _ = _minimise(examples, design, np.zeros(len(support)))
    yield _Fit(support, weights, loss)
    highest = 0.0
    for share in _PENALTIES:
        pulls = np.abs(examples.gradient(examples.loss(design @ weights)[1]))
        pulls /= np.where(prices > 0, prices, np.inf)
        pulls[support], highest = 0.0, highest or float(pulls.max())
        entering = np.argsort(-pulls, kind="stable")[:_ENTERING]
        entering = entering[pulls[entering] > share * highest]
        support, design = (
            np.append(support, entering),
            np.hstack([design, examples.design(entering)]),
        )
        start, l1 = np.append(weights, np.zeros(len(entering))), share * highest * prices[support]
        weights, loss, _ = _minimise(examples, design, start, l1)
        kept = (weights != 0) | (l1 == 0)
        support, design, weights = support[kept], design[:, kept], weights[kept]
        yield _Fit(support, weights, loss)
        if np.count_nonzero(prices[support]) >= most:
            return


def _pruned(examples: Examples, fit: _Fit, prices: Array) -> Iterator[_Fit]:
    """Unpenalised fits on ever fewer of these weights."""
    support, weights, design = fit.support, fit.weights, examples.design(fit.support)
    while len(support):
        weights, loss, hessian = _minimise(examples, design, weights)
        yield _Fit(support, weights, loss)
        # What each removal would cost once the others have made up for it, to second order.
        inverse = np.linalg.inv(hessian)
        costs = weights**2 / inverse.diagonal() / np.maximum(prices[support], 1.0)
        # That misjudges a term which decides every case rightly, so the cheapest are tried out.
        doubtful = np.argsort(costs)[:_TRIED]
        made_up = weights[:, None] - inverse[:, doubtful] * (weights / inverse.diagonal())[doubtful]
        rises = np.array([examples.loss(values)[0] - loss for values in (design @ made_up).T])
        least = int(doubtful[(rises / np.maximum(prices[support[doubtful]], 1.0)).argmin()])
        made_up = weights - weights[least] * inverse[least] / inverse[least, least]
        kept = np.arange(len(support)) != least
        support, design = support[kept], design[:, kept]
        starts = made_up[kept], np.zeros(len(support))
        weights = min(starts, key=lambda start: examples.loss(design @ start)[0])


def _minimise(
    examples: Examples, design: Array, weights: Array, l1: Array | None = None
) -> tuple[Array, float, Array]:
    """Damped Newton steps from `weights`: the minimiser, the objective and its last Hessian."""

    def measure(w: Array) -> tuple[float, Array, Array]:
        loss, slopes, curvatures = examples.loss(design @ w)
        return loss + _RIDGE * (w @ w) / 2 + (0 if l1 is None else l1 @ abs(w)), slopes, curvatures

    objective, slopes, curvatures = measure(weights)
    for _ in range(_NEWTON_STEPS):
        scaled = design * np.sqrt(curvatures)[:, None]
        hessian = scaled.T @ scaled + _RIDGE * np.eye(len(weights))
        target = hessian @ weights - slopes @ design - _RIDGE * weights
        if l1 is None:
            proposal = np.linalg.solve(hessian, target)
        else:
            root = np.linalg.cholesky(hessian)
            model = LeastSquares(Explicit(root.T), np.linalg.solve(root, target))
            proposal = solve_lasso(model, l1, start=weights).x
        before = objective
        for step in 0.5 ** np.arange(20):
            tried = proposal * step + weights * (1 - step)
            if (measured := measure(tried))[0] <= before:
                weights, (objective, slopes, curvatures) = tried, measured
                break
        if before - objective <= _SETTLED * before:
            break
    return weights, objective, hessian
