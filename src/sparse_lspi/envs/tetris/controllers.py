"""The published linear controllers: Dellacherie's, BCTS, DT-10 and DT-20."""

from functools import partial

from sparse_lspi.envs.baselines import Baseline
from sparse_lspi.envs.tetris.view import TetrisFeatures


def _controller(features: str, *weights: float) -> Baseline:
    return Baseline(partial(TetrisFeatures, features=features), weights)


CONTROLLERS = {
    "dellacherie": _controller("dellacherie", -1, 1, -1, -1, -4, -1),
    "bcts": _controller("bcts", -12.63, 6.60, -9.22, -19.77, -13.08, -10.49, -1.61, -24.04),
    "dt-10": _controller("thiery", -2.18, 2.42, -2.17, -3.31, 0.95, -2.22, -0.81, -9.65, 1.27),
    "dt-20": _controller("thiery", -2.68, 1.38, -2.41, -6.32, 2.03, -2.71, -0.43, -9.48, 0.89),
}
