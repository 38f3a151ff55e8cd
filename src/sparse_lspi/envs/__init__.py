"""Benchmark environments, registered with Gymnasium under the namespace `sparse_lspi`.

Entry points are strings, so an environment's code is imported only when it is made.
"""

from typing import TYPE_CHECKING

from gymnasium import register

from sparse_lspi.envs.noise import GaussianNoise
from sparse_lspi.envs.spaces import ActionRows, NamedBox

if TYPE_CHECKING:
    from sparse_lspi.envs.tetris.view import TetrisFeatures

__all__ = ["ActionRows", "GaussianNoise", "NamedBox", "TetrisFeatures"]

register("sparse_lspi/Tetris-v0", f"{__name__}.tetris.game:Tetris")
register("sparse_lspi/TwoState-v0", f"{__name__}.chains:TwoState", max_episode_steps=100)
register("sparse_lspi/BoyanChain-v0", f"{__name__}.chains:BoyanChain")
register(
    "sparse_lspi/ChainWalk4-v0",
    f"{__name__}.chains:ChainWalk",
    max_episode_steps=20,
    kwargs={"states": 4, "rewarded": (1, 2)},
)
register("sparse_lspi/ChainWalk20-v0", f"{__name__}.chains:ChainWalk", max_episode_steps=20)
register(
    "sparse_lspi/ChainWalk50-v0",
    f"{__name__}.chains:ChainWalk",
    max_episode_steps=50,
    kwargs={"states": 50, "rewarded": (9, 40)},
)
register(
    "sparse_lspi/InvertedPendulum-v0",
    f"{__name__}.pendulum:InvertedPendulum",
    max_episode_steps=3000,
)


def __getattr__(name: str) -> object:
    if name != "TetrisFeatures":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sparse_lspi.envs.tetris.view import TetrisFeatures  # Loads numba.

    return TetrisFeatures
