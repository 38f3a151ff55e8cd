"""The Bellman system of one policy on one batch: what an evaluator is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.equations import Equations
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.segment import NOWHERE, Segment, by_segment
from sparse_lspi.data.transitions import Transitions, require_finite
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.layouts.layout import SharedWeights, is_one_hot
from sparse_lspi.solvers.operators import LeastSquares, Operator
from sparse_lspi.solvers.threads import threads_for


@dataclass(frozen=True, eq=False)
class BellmanSystem:
    """With features Φ, next features Φ′ (zero where the episode terminated) and sample weights D:

        M = ΦᵀDΦ        A = M − γΦᵀDΦ′        b = ΦᵀDr

    Column j of `a` goes with `names[j]`, belongs to feature `groups[j]` whatever its action, and
    is penalised in proportion to `penalty_weights[j]`, which is 0 for an intercept.

    An agent gives its own by `LSPI.system`, and `from_features` makes one from arrays.

    >>> system = BellmanSystem.from_features([[1.0], [1.0]], [[1.0], [0.0]], [1.0, 3.0], 0.5)
    >>> system.a.whole().round(9).tolist(), system.b.round(9).tolist()
    ([[0.75]], [2.0])
    """

    equations: Equations
    n_samples: float
    penalty_weights: Vector
    groups: Array
    naming: Callable[[], Sequence[str]]
    ridge: float = 0.0
    expected: Equations | None = None
    sharing: Callable[[], Vector] | None = None

    @classmethod
    def from_features(
        cls,
        phi: Any,
        next_phi: Any,
        rewards: Any,
        gamma: float,
        sample_weights: Any = None,
        ridge: float = 0.0,
        *,
        expected_next_features: Any = None,
        names: Sequence[str] | None = None,
    ) -> "BellmanSystem":
        """The paper's setting: the features, dense or sparse, are used exactly as given.

        Args:
            phi: Φ, with one row for each of n transitions.
            next_phi: Φ′, with rows of zeros where an episode terminated.
            rewards: r, one number a row.
            gamma: The discount γ.
            sample_weights: The diagonal of D. By default 1/n.
            ridge: ρ in the projection Π = Φ(M + ρI)⁻¹ΦᵀD. At 0 a singular M is pseudo-inverted.
            expected_next_features: The expectation of Φ′, which makes `residual` unbiased.
            names: One for each column.
        """
        require_discount(gamma)
        phi = _matrix(phi, "phi", None)
        n, size = phi.shape
        rewards = _column(rewards, "rewards", n)
        weights = (
            None if sample_weights is None else n * _column(sample_weights, "sample_weights", n)
        )
        if weights is not None and not (weights.min() >= 0 and weights.any()):
            raise ValueError("sample_weights must not be negative, nor all zero")
        labels = [f"phi[{j}]" for j in range(size)] if names is None else list(names)
        if len(labels) != size:
            raise ValueError(f"{len(labels)} names were given for {size} features")

        def equations(following: Any, name: str) -> Equations:
            projection = _projection(phi, _matrix(following, name, phi), rewards, labels, weights)
            with threads_for(size):
                projection.follow(_always_bootstrap)
                return projection.equations(gamma)

        expected = expected_next_features
        return cls(
            equations(next_phi, "next_phi"),
            n if weights is None else n**2 / (weights @ weights) * weights.mean() ** 2,
            np.ones(size),
            np.arange(size),
            lambda: labels,
            expected=None if expected is None else equations(expected, "expected_next_features"),
        ).with_ridge(ridge)

    @property
    def size(self) -> int:
        return len(self.penalty_weights)

    @property
    def penalised(self) -> Vector:
        """1 for each column that bears a penalty, and 0 for the others."""
        return (self.penalty_weights > 0).astype(float)

    @cached_property
    def names(self) -> Sequence[str]:
        return self.naming()

    @cached_property
    def penalty_shares(self) -> Vector:
        """How much of a penalty at the noise level each column should bear, from 0 to 1."""
        return np.ones(self.size) if self.sharing is None else self.sharing()[self.groups]

    @property
    def a(self) -> Operator:
        return self.equations.a

    @property
    def b(self) -> Vector:
        return self.equations.b

    @property
    def m(self) -> Operator:
        return self.equations.m

    @property
    def feature_scales(self) -> Vector:
        """The root of M's diagonal."""
        return self.equations.feature_scales

    @property
    def projected(self) -> LeastSquares:
        """The projected Bellman residual ½‖Π(r + γΦ′θ) − Φθ‖²_D: the paper's equation 12."""
        return self.equations.projected(self.ridge)

    @property
    def residual(self) -> LeastSquares:
        """The Bellman residual ½‖r + γΦ′θ − Φθ‖²_D, up to a constant."""
        return (self.expected or self.equations).residual

    def td_errors(self, weights: Vector) -> Vector:
        """r + γΦ′θ − Φθ times √(nD), on some thousands of the rows of a large batch."""
        return self.equations.td_errors(weights)

    def with_penalty_weights(self, weights: Any) -> "BellmanSystem":
        weights = np.asarray(weights, dtype=float)
        if weights.shape != (self.size,) or not (weights >= 0).all():
            raise ValueError(f"penalty weights must be {self.size} numbers, each 0 or more")
        return replace(self, penalty_weights=weights)

    def with_ridge(self, ridge: float) -> "BellmanSystem":
        if not 0 <= ridge < np.inf:
            raise ValueError(f"ridge must be a finite number, 0 or more, not {ridge}")
        return replace(self, ridge=ridge)


def systems_for(phi: Array, rewards: Array) -> Iterator[BellmanSystem]:
    """A system with no discount for each column of `rewards`, all on one projection of `phi`."""
    n, size = phi.shape
    labels = [f"phi[{j}]" for j in range(size)]
    projection = _projection(phi, phi, np.zeros(n), labels)
    for column in rewards.T:
        projection.follow(partial(_never_bootstrap, by_segment(column, projection.segments)))
        yield BellmanSystem(
            projection.equations(0.0), n, np.ones(size), np.arange(size), lambda: labels
        )


def require_discount(gamma: float) -> None:
    if not 0 <= gamma <= 1:
        raise ValueError(f"gamma must lie between 0 and 1, not {gamma}")


@dataclass(frozen=True, eq=False)
class _Given(FeatureMap):
    """Looks up rising row numbers: below n in Φ, and from n in Φ′."""

    matrices: tuple[Matrix, Matrix]
    labels: list[str]

    @property
    def names(self) -> list[str]:
        return self.labels

    def transform(self, x: Array) -> Matrix:
        which, first = divmod(int(x[0, 0]), self.matrices[0].shape[0])
        step = int(x[1, 0] - x[0, 0]) if len(x) > 1 else 1
        return self.matrices[which][first : first + step * len(x) : step]


def _always_bootstrap(segment: Segment, *designs: object) -> tuple[Array, Vector]:
    return segment.actions, segment.batch.rewards


def _never_bootstrap(
    rewards: dict[Segment, Vector], segment: Segment, *designs: object
) -> tuple[Array, Vector]:
    return np.full(len(segment), NOWHERE), rewards[segment]


def _projection(
    phi: Matrix,
    following: Matrix,
    rewards: Vector,
    labels: list[str],
    weights: Vector | None = None,
) -> Projection:
    n, layout = len(rewards), SharedWeights(_Given((phi, following), labels), 1)
    rows, zeros = np.arange(n), np.zeros(n, dtype=int)
    batch = Transitions(rows, zeros, rewards, rows + n, zeros, episode_ids=rows)
    one_hot = sparse.issparse(phi) and is_one_hot(layout, batch)
    projection = Projection(layout, batch, n, one_hot=one_hot, exact=True)
    with threads_for(len(labels)):
        projection.append(batch, zeros, weights)
    return projection


def _matrix(value: Any, name: str, like: Matrix | None) -> Matrix:
    if sparse.issparse(value if like is None else like):
        matrix = sparse.csr_array(value, dtype=float)
        require_finite(matrix.sum(axis=1), name)
    else:
        matrix = np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)
    if matrix.ndim != 2 or 0 in matrix.shape or (like is not None and matrix.shape != like.shape):
        wanted = "(samples, features)" if like is None else f"{like.shape}, like phi"
        raise ValueError(f"{name} has shape {matrix.shape}, but must have shape {wanted}")
    if not sparse.issparse(matrix):
        require_finite(matrix, name)
    return matrix


def _column(value: Any, name: str, n: int) -> Vector:
    column = np.asarray(value, dtype=float)
    if column.shape != (n,):
        raise ValueError(f"{name} has shape {column.shape}, but phi has {n} rows")
    require_finite(column, name)
    return column
