"""What share of a penalty each feature should bear, given how the features overlap.

A penalty at the noise level suits features that stand alone: it drops the useless ones and barely
moves the rest. Features that overlap carry one signal between them, and the same penalty on each
would flatten it. Where the rewards are only noise there is nothing to flatten, and each bears all.
"""

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Vector
from sparse_lspi.bellman.moments import Moments
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.signal import is_noise

_ROWS = 1000
_LOCAL_BELOW = 0.2  # The share of a row's features that are nonzero.
_JITTER = 1e-8


class PenaltyShares:
    """Gives each feature's share, from 0 to 1, for a projection whose batch may grow."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._shares: Vector | None = None
        self._tested: Moments | None = None

    def __call__(self) -> Vector:
        """Settled once the batch has shown a signal."""
        projection = self._projection
        if self._shares is None and self._tested is not projection.moments:
            (shares, active), self._tested = _overlap(projection), projection.moments
            self._shares = None if is_noise(projection, active) else shares
        return np.ones(projection.layout.features.size) if self._shares is None else self._shares


def _overlap(projection: Projection) -> tuple[Vector, float]:
    """The shares, and the mean number of features that are nonzero, in a sample of the rows.

    Local features, such as tiles, split the penalty among those active at once. The entries of a
    table bear none: nothing can stand in for one that is dropped.
    """
    if projection.one_hot:
        return np.zeros(projection.layout.features.size), 1.0
    segments, count = projection.segments, projection.count
    stride = max(1, count // _ROWS) | 1
    parts = [s.designs(stride)[0].rows(slice(None), s.actions[::stride]) for s in segments]
    n, size = sum(part.shape[0] for part in parts), parts[0].shape[1]
    active = np.concatenate([(part != 0).sum(axis=1) for part in parts])
    mean = max(float(active.mean()), 1.0)
    if sparse.issparse(parts[0]) or active.sum() < _LOCAL_BELOW * n * size:
        return np.full(size, 1 / mean), mean
    return _dense_shares(np.vstack(parts), size * segments[0].layout.blocks / count), mean


def _dense_shares(z: Array, weights_per_sample: float) -> Vector:
    """The part of each feature's spread that the others cannot explain, or a floor.

    In a smooth basis that part is nearly nothing, yet some penalty still steadies the fit. The
    floor for feature j is 1/√cⱼ, where cⱼ = Σₖ corr(j, k)² counts the features that nearly repeat
    it. With plenty of data the floor falls to √(weights / samples).
    """
    n, size = z.shape
    varies = np.ptp(z, axis=0) > 0
    z -= z.mean(axis=0)
    z /= np.where(varies, np.linalg.norm(z, axis=0), np.inf)
    correlations = z.T @ z if 2 * size <= n else None
    if correlations is None:
        copies = np.vecdot(z.T, np.linalg.multi_dot([z, z.T, z]).T)
    else:
        copies = np.vecdot(correlations, correlations)
    # Unrelated features have a squared correlation of 1/n by chance.
    shares = np.maximum(copies - (size - 1) / max(1, n - 1), 1.0) ** -0.5
    if correlations is None:
        return np.asarray(shares)
    np.fill_diagonal(correlations, 1 + _JITTER)
    own = (np.linalg.inv(correlations).diagonal() * (1 - size / n)) ** -0.5
    return np.asarray(np.clip(own, np.minimum(shares, np.sqrt(weights_per_sample)), 1.0))
