"""The inverted pendulum on a cart, as Lagoudakis and Parr (2003) use it to test LSPI."""

import math
from itertools import product
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from sparse_lspi.envs.spaces import NamedBox

_GRAVITY = 9.8
_POLE_MASS = 2.0
_CART_MASS = 8.0
_POLE_LENGTH = 0.5
_FORCES = (-50.0, 0.0, 50.0)
_FORCE_NOISE = 10.0
_START_SPREAD = 0.2
_SECONDS = 0.1
_CENTRES = np.array(list(product((-math.pi / 4, 0.0, math.pi / 4), (-1.0, 0.0, 1.0))))


class InvertedPendulum(Env[Any, int]):
    """Keep a pole above the horizontal by pushing its cart with −50, 0 or 50 N, give or take 10.

    The reward is −1 when the pole falls, which ends the episode, and 0 until then. The usual
    discount is 0.95. The observation is the angle and its rate or, with `features`, a constant
    and nine unit-width Gaussians centred on {−π/4, 0, π/4} × {−1, 0, 1}.
    """

    def __init__(self, features: bool = False) -> None:
        self.action_space = Discrete(len(_FORCES))  # type: ignore[assignment]
        if features:
            names = ["constant", *(f"rbf({angle:.2f}, {rate:g})" for angle, rate in _CENTRES)]
            self.observation_space = NamedBox(0.0, 1.0, (len(names),), names, np.float64)
        else:
            # The last step of a fall overshoots the horizontal, but stays well inside these.
            high = np.array([math.pi, 15.0])
            self.observation_space = NamedBox(-high, high, (2,), ["angle", "rate"], np.float64)
        self._features = features
        self._angle = self._rate = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float64], dict[str, Any]]:
        super().reset(seed=seed)
        self._angle, self._rate = self.np_random.uniform(-_START_SPREAD, _START_SPREAD, 2).tolist()
        return self._observation(), {}

    def step(self, action: int) -> tuple[NDArray[np.float64], float, bool, bool, dict[str, Any]]:
        if action not in range(len(_FORCES)):
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        force = _FORCES[action] + _FORCE_NOISE * (2 * self.np_random.random() - 1)
        self._angle, self._rate = _advance(self._angle, self._rate, force)
        fallen = abs(self._angle) > math.pi / 2
        return self._observation(), -1.0 if fallen else 0.0, fallen, False, {}

    def _observation(self) -> NDArray[np.float64]:
        state = np.array([self._angle, self._rate])
        if not self._features:
            return state
        return np.concatenate([[1.0], np.exp(-0.5 * ((state - _CENTRES) ** 2).sum(axis=1))])


def _acceleration(angle: float, rate: float, force: float) -> float:
    share = 1 / (_POLE_MASS + _CART_MASS)
    lever = share * _POLE_MASS * _POLE_LENGTH
    sin, cos = math.sin(angle), math.cos(angle)
    torque = _GRAVITY * sin - lever * rate**2 * sin * cos - share * cos * force
    return torque / (4 * _POLE_LENGTH / 3 - lever * cos**2)


def _advance(angle: float, rate: float, force: float) -> tuple[float, float]:
    """One classical Runge-Kutta step, with the force held."""
    h = _SECONDS
    v1, a1 = rate, _acceleration(angle, rate, force)
    v2 = rate + h / 2 * a1
    a2 = _acceleration(angle + h / 2 * v1, v2, force)
    v3 = rate + h / 2 * a2
    a3 = _acceleration(angle + h / 2 * v2, v3, force)
    v4 = rate + h * a3
    a4 = _acceleration(angle + h * v3, v4, force)
    return angle + h / 6 * (v1 + 2 * v2 + 2 * v3 + v4), rate + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
