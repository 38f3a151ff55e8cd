import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.integrate import solve_ivp

from sparse_lspi.envs.chains import BoyanChain, ChainWalk, TwoState
from sparse_lspi.envs.model import Model
from sparse_lspi.envs.pendulum import InvertedPendulum


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("TwoState", {}),
        ("TwoState", {"features": True}),
        ("BoyanChain", {}),
        ("BoyanChain", {"features": True}),
        ("ChainWalk4", {}),
        ("ChainWalk20", {"rbfs": 5}),
        ("ChainWalk50", {}),
        ("InvertedPendulum", {}),
        ("InvertedPendulum", {"features": True}),
    ],
)
def test_gymnasium_accepts_it(name, kwargs):
    check_env(gymnasium.make(f"sparse_lspi/{name}-v0", **kwargs).unwrapped, skip_render_check=True)


def test_registering_imports_nothing_heavy():
    code = "import sys, sparse_lspi.envs; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_two_state_values():
    np.testing.assert_allclose(Model(TwoState()).optimal_values(0.9), [-9, -10])


def test_boyan_values_are_linear_in_the_tents():
    model = Model(BoyanChain(features=True))
    tents = np.array([model.observation(state) for state in range(13)])
    np.testing.assert_allclose(tents @ [-24, -16, -8, 0], model.optimal_values(1.0), atol=1e-12)


def test_the_boyan_chain_samples_its_last_state():
    env = BoyanChain()
    state, _ = env.reset(seed=0)
    while state:
        state, _, terminated, _, _ = env.step(0)
        assert not terminated
    assert env.step(0)[:3] == (0, 0.0, True)


def test_chain_policies_head_for_the_nearest_reward():
    def best(states):
        return Model(gymnasium.make(f"sparse_lspi/ChainWalk{states}-v0")).optimal_policy(0.9)

    assert best(4).tolist() == [1, 1, 0, 0]
    assert best(20).tolist() == [0] * 10 + [1] * 10
    assert np.delete(best(50), [9, 40]).tolist() == [1] * 9 + [0] * 15 + [1] * 15 + [0] * 9


def test_a_move_succeeds_nine_times_in_ten():
    env = ChainWalk(10_000, rewarded=[])
    states = [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(1500))]
    assert np.mean(np.diff(states) == 1) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    "kwargs", [{"states": 1}, {"states": 10**9}, {"rewarded": [20]}, {"success": 2}, {"rbfs": 1}]
)
def test_impossible_chains_are_refused(kwargs):
    with pytest.raises(ValueError, match=next(iter(kwargs))):
        ChainWalk(**kwargs)


def test_the_pendulum_follows_its_equation():
    def slope(_, y, u):
        top = 9.8 * np.sin(y[0]) - 0.1 * y[1] ** 2 * np.sin(2 * y[0]) / 2 - 0.1 * np.cos(y[0]) * u
        return [y[1], top / (2 / 3 - 0.1 * np.cos(y[0]) ** 2)]

    env = InvertedPendulum()
    state, _ = env.reset(seed=0)
    twin = np.random.default_rng(0)
    twin.random(2)
    for action in (0, 2, 1, 2):
        force = 50 * (action - 1) + twin.uniform(-10, 10)
        expected = solve_ivp(slope, (0, 0.1), state, args=(force,), rtol=1e-9).y[:, -1]
        state = env.step(action)[0]
        np.testing.assert_allclose(state, expected, atol=2e-3)


def test_a_random_pendulum_falls_within_a_second_or_so():
    env, rng = InvertedPendulum(), np.random.default_rng(0)
    env.reset(seed=0)
    falls = 0
    for action in rng.integers(3, size=3000):
        state, reward, fallen, _, _ = env.step(action)
        assert state in env.observation_space
        assert reward == -fallen
        if fallen:
            falls += 1
            env.reset()
    assert 5 < 3000 / falls < 10
