"""What share of a penalty each feature should bear, given how the features overlap.

A penalty at the noise level suits features that stand alone: it drops the useless ones and barely
moves the rest. Features that overlap carry one signal between them, and the same penalty on each
would flatten it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sparse_lspi.bellman.segment import Segment
from sparse_lspi.solvers.operators import Vector

_ROWS = 1000
_LOCAL_BELOW = 0.2  # The share of a row's features that are nonzero.


def penalty_shares(segments: Sequence[Segment]) -> Vector:
    """From 0 to 1 for each feature, judged on a sample of the rows.

    Local features, such as tiles, split the penalty among those active at once. The entries of a
    table bear none: nothing can stand in for one that is dropped. Other features bear one over the
    root of their number of near copies, Σₖ corr(j, k)².
    """
    stride = max(1, sum(map(len, segments)) // _ROWS) | 1
    parts = [s.tables(stride)[0].rows(slice(None), s.actions[::stride]) for s in segments]
    n, size = sum(part.shape[0] for part in parts), parts[0].shape[1]
    active = sum((part != 0).sum() for part in parts) / n
    if active <= 1 < size and all((part != 0).sum(axis=1).max() <= 1 for part in parts):
        return np.zeros(size)
    if sparse.issparse(parts[0]) or active < _LOCAL_BELOW * size:
        return np.full(size, 1 / max(active, 1.0))
    z = np.vstack(parts)
    varies = np.ptp(z, axis=0) > 0
    z -= z.mean(axis=0)
    z /= np.where(varies, np.linalg.norm(z, axis=0), np.inf)
    squares = np.square(z.T @ z).sum(axis=0) if size <= n else np.vecdot(z, z @ z.T @ z, axis=0)
    # Unrelated features have a squared correlation of 1/n by chance.
    return np.asarray(np.maximum(squares - (size - 1) / max(1, n - 1), 1.0) ** -0.5)
