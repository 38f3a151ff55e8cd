"""Learning online."""

import itertools

import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, Iteration, Schedule, evaluate
from sparse_lspi.agent.online.selecting import Trial, best
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import Estimate
from sparse_lspi.features import RBF


class Counted(gymnasium.Wrapper):
    calls = 0

    def step(self, action):
        self.calls += 1
        return super().step(action)


def test_cartpole_is_solved_and_every_step_counted():
    agent = LSPI(env := Counted(gymnasium.make("CartPole-v1")), seed=0).learn(15_000)
    assert env.calls == agent.steps == len(agent.batch) == 15_000
    assert evaluate(agent, "CartPole-v1", episodes=10, seed=1).mean >= 475


@pytest.mark.parametrize("steps", [1, 2, 499, 501, 1777])
def test_any_budget_is_met_exactly(steps, recwarn):
    agent = LSPI(env := Counted(gymnasium.make("CartPole-v1")), RBF(10), seed=0).learn(steps)
    assert env.calls == agent.steps == agent.rounds[-1].steps == steps
    assert agent.fitted


def test_the_seed_fixes_the_agent():
    first, same, other = (LSPI("CartPole-v1", RBF(20), seed=s).learn(2500) for s in (3, 3, 4))
    np.testing.assert_array_equal(first.weights, same.weights)
    assert not np.array_equal(first.weights, other.weights)


def test_novelty_finds_the_mountain_cars_goal():
    agent = LSPI("MountainCar-v0", seed=0)
    agent.learn(10_000, lambda agent, _: not agent.fitted)
    assert (agent.stop_reason, agent.batch.terminated.any()) == ("callback", True)


def test_hope_finds_every_taxi_route():
    agent = LSPI("Taxi-v4", seed=0).learn(25_000)
    assert Model(make_env("Taxi-v4")).optimality(agent, 0.99) > 0.98


def test_a_policy_that_collapses_is_not_handed_over():
    class Turncoat:
        """Sound until the last round, when it swaps the two actions."""

        def solve(self, system, start=None):
            estimate = sound.solve(system, start)
            if system.n_samples > 5000 and len(agent.history) % 4 == 3:
                estimate.weights[system.size // 2 :] *= -1
            return estimate

    sound = LSPI("CartPole-v1").problem.evaluator
    scores = {}
    for checking in (0.0, 0.3):
        schedule = Schedule(checking=checking, iterations=4)
        agent = LSPI("CartPole-v1", RBF(30), Turncoat(), seed=0, schedule=schedule)
        scores[checking] = evaluate(agent.learn(6500), "CartPole-v1", episodes=3, seed=0).mean
    assert scores[0.0] < 20 and scores[0.3] > 100


def test_a_saved_agent_is_not_refitted_on_a_few_steps(tmp_path):
    agent = LSPI("CartPole-v1", RBF(10), seed=0).learn(2000)
    agent.save(tmp_path / "agent.npz")
    loaded = LSPI.load(tmp_path / "agent.npz")
    with pytest.warns(UserWarning, match="the policy is unchanged"):
        loaded.learn(50)
    np.testing.assert_array_equal(loaded.weights, agent.weights)
    assert len(loaded.learn(1500).history) > len(agent.history)


def test_a_window_bounds_the_data_held():
    schedule = Schedule(first_round=200, growth=0.0, window=600)
    agent = LSPI("CartPole-v1", RBF(10), seed=0, schedule=schedule).learn(3000)
    assert 600 <= agent.history[-1].samples <= len(agent.batch) < 1400


@pytest.mark.parametrize(
    ("returns", "paired", "winner"),
    [
        ([[500], [500]], True, 1),
        ([[500], [300]], True, 0),
        ([[10, 90], [9, 89]], True, 0),
        ([[10, 90, 50], [90, 10, 45]], True, 1),
        ([[10], [30], [20]], True, 1),
        ([[4000] * 9, [3600] * 10], False, 1),
        ([[4000] * 9, [600] * 60], False, 0),
    ],
)
def test_the_latest_policy_wins_unless_clearly_beaten(returns, paired, winner):
    trials = [Trial(None, 100, np.array(one, dtype=float), paired) for one in returns]
    assert best(trials) is trials[winner]


def test_rounds_report_the_greedy_policy():
    agent = LSPI("CartPole-v1", schedule=Schedule(exploration=0.6), seed=0).learn(8000)
    last, true = agent.rounds[-1], evaluate(agent, "CartPole-v1", episodes=5, seed=1).mean
    assert abs(last.greedy_return - true) < 0.25 * true and last.mean_return < 0.5 * true
    table = LSPI("CliffWalking-v1", seed=0).learn(4000)
    assert table.rounds[-1].greedy_return == -13 > np.nanmax([r.mean_return for r in table.rounds])


def test_lanes_run_on_from_round_to_round_and_some_measure_the_policy():
    lanes = gymnasium.make_vec("MountainCar-v0", 8, vectorization_mode="sync")
    agent = LSPI(gymnasium.wrappers.vector.TransformReward(lanes, np.cumsum), RBF(10), seed=0)
    assert agent.learn(4000).rounds[-1].episodes == 16
    assert not np.isnan([record.greedy_return for record in agent.rounds]).all()


@pytest.mark.parametrize("way", ["one call", "two calls", "checkpoint"])
def test_the_weights_played_are_the_running_average_of_the_solves(way, tmp_path):
    class Counting:
        """Its n-th answer gives every weight the value n."""

        def solve(self, system, start=None):
            return Estimate(np.full(system.size, next(numbers)))

    numbers, plain = itertools.count(1), Iteration.textbook()
    schedule = Schedule(100, 0.0, iterations=1, averaging=0.75, checking=0.0, refit=False)
    agent = LSPI("CartPole-v1", RBF(3), Counting(), iteration=plain, schedule=schedule, seed=0)
    agent.learn(300 if way == "one call" else 200)
    if way == "checkpoint":
        agent.save_checkpoint(tmp_path / "paused.npz")
        agent = LSPI.load(tmp_path / "paused.npz", evaluator=Counting())
    if way != "one call":
        agent.learn(100)
    np.testing.assert_allclose(agent.weights, 0.75 * (0.75 * 1 + 0.25 * 2) + 0.25 * 3)


def test_one_unlucky_try_does_not_close_the_route_to_the_only_reward():
    for seed in range(105, 110):
        assert LSPI("FrozenLake8x8-v1", seed=seed).learn(25_000).batch.rewards.any()
