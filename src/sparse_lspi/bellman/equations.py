"""The quantities of one policy's Bellman system, each computed when first asked for.

With sample weights D and discount γ:  M = ΦᵀDΦ,  A = M − γΦᵀDΦ′,  b = ΦᵀDr.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.segment import Segment, predict
from sparse_lspi.bellman.sums import Side, Sums
from sparse_lspi.bellman.whiteners import whitened, whitener
from sparse_lspi.solvers.operators import Explicit, LeastSquares, Operator, Product
from sparse_lspi.solvers.threads import threads_for

_ERRORS_SAMPLED = 4096


@dataclass(frozen=True, eq=False)
class Samples:
    """The transitions behind a system, as they stood when it was made."""

    parts: list[tuple[Segment, Array, Vector]]
    """Each segment with its next actions and its targets."""
    discount: float
    count: int

    def sides(self) -> Iterator[tuple[Side, Side, Vector]]:
        for segment, follow, targets in self.parts:
            here, there = segment.designs()
            yield Side(segment, here, segment.actions), Side(segment, there, follow), targets

    def td_errors(self, weights: Vector) -> Vector:
        errors = []
        for here, there, actions, follow, targets, root in self._probes:
            future = self.discount * predict(there, follow, weights)
            errors.append(root * (targets + future - predict(here, actions, weights)))
        return np.concatenate(errors)

    @cached_property
    def _probes(self) -> list[tuple[Matrix, ...]]:
        # An odd stride, so that rounds of alternating or lane-by-lane rows are sampled evenly.
        stride = max(1, self.count // _ERRORS_SAMPLED) | 1
        probes = []
        for segment, follow, targets in self.parts:
            root = np.sqrt(segment.weighted(np.ones(len(segment))))
            columns = (column[::stride] for column in (segment.actions, follow, targets, root))
            probes.append((*segment.designs(stride), *columns))
        return probes


@dataclass(frozen=True, eq=False)
class Equations(ABC):
    """One way of holding a system. `BellmanSystem` documents the members."""

    _problems: dict[float, LeastSquares] = field(default_factory=dict, init=False, repr=False)

    @property
    @abstractmethod
    def a(self) -> Operator: ...

    @property
    @abstractmethod
    def b(self) -> Vector: ...

    @property
    @abstractmethod
    def m(self) -> Operator: ...

    @property
    @abstractmethod
    def feature_scales(self) -> Vector: ...

    @property
    @abstractmethod
    def residual(self) -> LeastSquares: ...

    @abstractmethod
    def td_errors(self, weights: Vector) -> Vector: ...

    @abstractmethod
    def _project(self, ridge: float) -> LeastSquares: ...

    @cached_property
    def unweighted(self) -> LeastSquares:
        """½‖Aθ − b‖², kept so that solves at several penalties share their work."""
        return LeastSquares(self.a, self.b)

    def projected(self, ridge: float) -> LeastSquares:
        if ridge not in self._problems:
            with threads_for(len(self.b)):
                self._problems[ridge] = self._project(ridge)
        return self._problems[ridge]


@dataclass(frozen=True, eq=False)
class MomentEquations(Equations):
    """The system as p×p matrices: the usual form, for at least as many samples as weights."""

    samples: Samples
    a_matrix: Matrix
    b_vector: Vector
    m_parts: Matrix
    """M as a sparse matrix, or its dense diagonal blocks."""
    white: Callable[[], Operator]
    new_sums: Callable[[], Sums]

    @property
    def a(self) -> Operator:
        return Explicit(self.a_matrix)

    @property
    def b(self) -> Vector:
        return self.b_vector

    @cached_property
    def m(self) -> Operator:
        return Explicit(self.m_parts if self._sparse else block_diag(*self.m_parts))

    @cached_property
    def feature_scales(self) -> Vector:
        diagonal = self.m_parts.diagonal() if self._sparse else np.einsum("aii->ai", self.m_parts)
        return np.asarray(np.sqrt(np.abs(diagonal))).ravel()

    @cached_property
    def residual(self) -> LeastSquares:
        # With Δ = Φ − γΦ′:  ΔᵀDΔ = A + Aᵀ − M + γ²Φ′ᵀDΦ′  and  ΔᵀDr = b − γΦ′ᵀDr.
        sums, gamma, n = self.new_sums(), self.samples.discount, self.samples.count
        correlations = self.b_vector.copy()
        for _, there, targets in self.samples.sides():
            sums.add_squares(there)
            correlations -= gamma / n * there.total(targets)
        gram = self.a_matrix + self.a_matrix.T - self.m.whole() + sums.combine(gamma**2 / n, 0.0)
        white = whitener(gram if self._sparse else gram[None], np.zeros(len(correlations)))
        return LeastSquares(whitened(white, gram), white.apply(correlations))

    def td_errors(self, weights: Vector) -> Vector:
        return self.samples.td_errors(weights)

    @property
    def _sparse(self) -> bool:
        return bool(sparse.issparse(self.m_parts))

    def _project(self, ridge: float) -> LeastSquares:
        if ridge == 0:
            white = self.white()
            return LeastSquares(whitened(white, self.a_matrix), white.apply(self.b))
        # W = R(M + ρI)⁻¹ for any R with RᵀR = M; the design is W(A + ρI).
        size = len(self.b)
        root = whitened(whitener(self.m_parts, np.zeros(size)), self.m.whole())
        half = whitener(self.m_parts, np.full(size, ridge))
        white = Product(root, Product(Transposed(half), half))
        design = Product(white, Explicit(self.a_matrix + ridge * sparse.eye_array(size)))
        explicit = design if self._sparse else Explicit(design.whole())
        return LeastSquares(explicit, white.apply(self.b))


@dataclass(frozen=True)
class Transposed(Operator):
    inner: Operator

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape[1], self.inner.shape[0]

    def apply(self, x: Matrix) -> Matrix:
        return self.inner.apply_transposed(x)

    def apply_transposed(self, y: Matrix) -> Matrix:
        return self.inner.apply(y)
