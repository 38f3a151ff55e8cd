"""ℓ1-penalised Bellman residual minimisation."""

from dataclasses import dataclass

from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.evaluators.lasso import Lasso
from sparse_lspi.solvers.operators import LeastSquares


@dataclass(frozen=True)
class L1BRM(Lasso):
    """Minimises ½‖r + γΦ′θ − Φθ‖²_D + penalty·‖θ‖₁.

    With sampled next features this is biased unless transitions are deterministic: it also
    penalises the variance of the next value. On a system built with `expected_next_features` it
    is the unbiased equation 14 of Geist & Scherrer (2011).

    Args:
        penalty: λ, or None to choose it from the batch.
        l2: Adds ½·l2·‖θ‖², which makes an elastic net.

    >>> system = BellmanSystem.from_features([[1, 0], [0, 1]], [[0, 0], [0, 0]], [4, 0.1], 0.9)
    >>> L1BRM(0.5).solve(system).weights.round(2).tolist()
    [3.0, 0.0]
    """

    def loss(self, system: BellmanSystem) -> LeastSquares:
        return system.residual
