"""The variables that an evaluator sees: θ = Tw, applied after the projection.

Standardised variables make a penalty independent of the features' units, leave the intercept
unpenalised, and split each feature's weights into one shared value and a difference per action.
What the actions have in common is then learned from all the data, and paid for once. A table's
entries are not split.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.equations import Equations
from sparse_lspi.bellman.moments import Moments
from sparse_lspi.data.actions import Actions, AnyActions
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Operator, Product

EVERY_ACTION = -1
_ROWS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Variables:
    """For each variable: its feature, its action (or `EVERY_ACTION`) and its penalty weight."""

    features: Array
    actions: Array
    penalty_weights: Vector
    matrix: Matrix | None = None
    """T, or None where the variables are the weights themselves."""

    @classmethod
    def plain(cls, blocks: int, size: int) -> "Variables":
        actions = np.arange(blocks) if blocks > 1 else [EVERY_ACTION]
        return cls(
            np.tile(np.arange(size), blocks), np.repeat(actions, size), np.ones(blocks * size)
        )

    @classmethod
    def standardised(cls, moments: Moments) -> "Variables":
        blocks, size = moments.totals.shape
        inverse = np.divide(1.0, moments.scale, out=np.zeros(size), where=moments.scale > 0)
        one = sparse.diags_array(inverse, format="coo")
        if (intercept := moments.intercept) is not None:
            offsets = -moments.mean * inverse / moments.totals[:, intercept].sum()
            one += sparse.coo_array((offsets, ([intercept] * size, range(size))), (size, size))
        mixing, actions = _mixing(blocks, share=not moments.exclusive)
        weights = np.ones((len(actions), size))
        if intercept is not None:
            weights[: 1 if actions[0] == EVERY_ACTION else None, intercept] = 0.0
        features = np.tile(np.arange(size), len(actions))
        matrix = sparse.kron(sparse.csc_array(mixing), one, format="csc")
        return cls(features, np.repeat(actions, size), weights.ravel(), matrix)

    def weights(self, values: Vector) -> Vector:
        return values if self.matrix is None else np.asarray(self.matrix @ values)

    def spreads(self, moments: Moments) -> Vector:
        """How far one unit of each variable moves Q over the batch; 0 for an intercept."""
        spread = np.sqrt(moments.variance)
        if moments.intercept is not None:
            spread[moments.intercept] = 0.0
        if self.matrix is not None:
            np.divide(spread, moments.scale, out=spread, where=moments.scale > 0)
        return spread[self.features]

    def names(self, features: FeatureMap, actions: AnyActions) -> list[str]:
        names = features.names
        listed = actions.table.tolist() if isinstance(actions, Actions) else []
        labels = [*(f" | action {action}" for action in listed), ""]
        pairs = zip(self.features.tolist(), self.actions.tolist(), strict=True)
        return [names[feature] + labels[action] for feature, action in pairs]

    def substitute(self, equations: Equations) -> Equations:
        return equations if self.matrix is None else Substituted(equations, self.matrix)


def _mixing(blocks: int, share: bool) -> tuple[Array, list[int]]:
    """How variables combine into each action's weights, and the action that each belongs to."""
    if blocks == 1:
        return np.ones((1, 1)), [EVERY_ACTION]
    if not share:
        return np.eye(blocks), list(range(blocks))
    # Each difference is from the actions' mean; with two actions one is the other's negative.
    actions = [1] if blocks == 2 else list(range(blocks))
    differences = (np.eye(blocks) - 1 / blocks)[:, actions]
    return np.column_stack([np.ones(blocks), differences]), [EVERY_ACTION, *actions]


@dataclass(frozen=True, eq=False)
class Substituted(Equations):
    """A system in the variables w: TᵀAT w = Tᵀb, with least-squares designs times T."""

    inner: Equations
    matrix: Matrix

    @cached_property
    def a(self) -> Operator:
        return self._on_both_sides(self.inner.a)

    @cached_property
    def b(self) -> Vector:
        return np.asarray(self.matrix.T @ self.inner.b)

    @cached_property
    def m(self) -> Operator:
        return self._on_both_sides(self.inner.m)

    @cached_property
    def feature_scales(self) -> Vector:
        if isinstance(self.m, Product):
            return self.m.right.column_norms()
        return np.asarray(np.sqrt(np.abs(self.m.whole().diagonal())))

    @cached_property
    def residual(self) -> LeastSquares:
        return self._problem(self.inner.residual)

    def td_errors(self, weights: Vector) -> Vector:
        return self.inner.td_errors(self.matrix @ weights)

    def _project(self, ridge: float) -> LeastSquares:
        return self._problem(self.inner._project(ridge))

    def _problem(self, problem: LeastSquares) -> LeastSquares:
        return LeastSquares(self._on_right(problem.design), problem.target)

    def _on_right(self, operator: Operator) -> Operator:
        if isinstance(operator, Product):
            return replace(operator, right=self._on_right(operator.right))
        whole, transposed = operator.whole(), self.matrix.T
        if sparse.issparse(whole) or whole.flags.f_contiguous:
            return Explicit((transposed @ whole.T).T)
        # In slabs, since scipy would first copy all of it into the other order.
        product = np.empty((len(whole), transposed.shape[0]))
        for start in range(0, len(whole), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            product[rows] = (transposed @ whole[rows].T).T
        return Explicit(product)

    def _on_both_sides(self, operator: Operator) -> Operator:
        operator = self._on_right(operator)
        if isinstance(operator, Product):
            return Product(Explicit(self.matrix.T @ operator.left.whole()), operator.right)
        product = self.matrix.T @ operator.whole()
        return Explicit(sparse.csc_array(product) if sparse.issparse(product) else product)
