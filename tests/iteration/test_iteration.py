"""The policy-iteration loop on a fixed batch."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import LSPI, Iteration, Transitions, collect, evaluate
from sparse_lspi.data.environments import make_env
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import L1PBR, named
from sparse_lspi.features import RBF, Identity
from sparse_lspi.iteration.loop import PolicyIteration

LOOPS = {
    "textbook": Iteration.textbook(6),
    "stabilised": Iteration(damping=0.3, gap=0.5, max_iterations=6),
}


@pytest.fixture(scope="module")
def batch():
    return collect("CartPole-v1", 1500, seed=0)


def loop_for(batch, iteration):
    problem = LSPI("CartPole-v1", RBF(15), L1PBR(1e-3), iteration=iteration, seed=0).problem
    return problem, PolicyIteration(problem, problem.place_features([batch]), [batch], [])


@pytest.mark.parametrize("iteration", LOOPS.values(), ids=LOOPS)
def test_an_updated_system_equals_one_built_afresh(batch, iteration):
    problem, loop = loop_for(batch[:1000], iteration)
    loop.run(3)
    loop.append(batch[1000:])
    loop.run(3)
    assert 0 < loop.history[-1].changed < 1
    fresh = PolicyIteration(problem, loop.layout, [batch], [], loop.iterate).system()
    updated = loop.system()
    np.testing.assert_allclose(updated.a.whole(), fresh.a.whole(), atol=1e-10)
    np.testing.assert_allclose(updated.b, fresh.b, atol=1e-10)


def test_the_stabilised_system_is_its_definition(batch):
    damping, gap, gamma = 0.3, 0.5, 0.99
    iteration = Iteration(damping=damping, gap=gap, standardise=False)
    _, loop = loop_for(batch, iteration)
    loop.run(2)
    # Stretched, so that some values pass the 100 that rewards of 1 allow, and some fall below 1.
    here, there = (
        loop.layout.features.transform(x) for x in (batch.observations, batch.next_observations)
    )
    weights = loop.iterate.q.weights.reshape(2, -1)
    values = (there @ weights.T).max(axis=1)
    weights = weights * 100 / np.quantile(values, 0.7)
    loop.iterate = replace(loop.iterate, q=replace(loop.iterate.q, weights=weights.ravel()))

    a, b = np.zeros((weights.size, weights.size)), np.zeros(weights.size)
    clipped = 0
    for phi, action, next_phi, ended in zip(
        here, batch.actions, there, batch.terminated, strict=True
    ):
        row, next_row = np.kron(np.eye(2)[action], phi), 0.0
        target = 1 + gap * ((weights @ phi)[action] - (weights @ phi).max())
        value = (weights @ next_phi).max()
        if not ended and 1 <= value <= 100:
            next_row = np.kron(np.eye(2)[(weights @ next_phi).argmax()], next_phi)
            target += gamma * damping * value
        elif not ended:
            target += gamma * np.clip(value, 1, 100)
            clipped += 1
        a += np.outer(row, row - gamma * (1 - damping) * next_row) / len(batch)
        b += row * target / len(batch)
    assert 0 < clipped < len(batch) / 2
    np.testing.assert_allclose(loop.system().a.whole(), a, atol=1e-10)
    np.testing.assert_allclose(loop.system().b, b, atol=1e-9)


@pytest.mark.parametrize("iteration", LOOPS.values(), ids=LOOPS)
def test_a_batch_is_factorised_once(batch, iteration, factorisations):
    _, loop = loop_for(batch, iteration)
    loop.run(6)
    assert len(loop.history) > 2
    assert factorisations() == 1


def test_features_are_freed_without_waiting_for_the_garbage_collector(batch):
    gc.disable()
    try:
        _, loop = loop_for(batch, Iteration())
        loop.run(2)
        segment = weakref.ref(loop.projection.segments[0])
        del loop
        assert segment() is None
    finally:
        gc.enable()


class Counting:
    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = 0, interrupt_at

    def solve(self, system, start=None):
        self.calls += 1
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        return named("l1-pbr").solve(system, start)


@pytest.mark.parametrize("env", ["CartPole-v1", "MountainCar-v0", "CliffWalking-v1"])
@pytest.mark.filterwarnings("ignore:the reward never varies")
def test_history_has_one_record_per_solve(env):
    agent = LSPI(env, evaluator=(counting := Counting()), seed=0, memory=False).learn(1300)
    assert len(agent.history) == counting.calls > 1


def test_an_interrupted_fit_keeps_its_last_policy(batch):
    agent = LSPI("CartPole-v1", RBF(15), Counting(interrupt_at=4), seed=0)
    with pytest.raises(KeyboardInterrupt):
        agent.fit(batch)
    assert (agent.fitted, agent.stop_reason, len(agent.history)) == (True, "interrupted", 3)


def covering(env, repeats):
    """Every action in every state that does not end the game, drawn from the model."""
    rng, rows = np.random.default_rng(0), []
    for state, actions in env.unwrapped.P.items():
        for action, outcomes in actions.items():
            for pick in rng.choice(len(outcomes), repeats, p=[o[0] for o in outcomes]):
                _, following, reward, ended = outcomes[pick]
                rows.append((state, action, reward, following, ended))
    return Transitions(*map(np.array, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    ("name", "repeats", "error"), [("FrozenLake-v1", 3000, 0.03), ("CliffWalking-v1", 1, 1e-6)]
)
def test_a_default_table_gives_the_true_q(name, repeats, error):
    env = make_env(name)
    agent, model = LSPI(env, seed=0).fit(covering(env, repeats)), Model(env)
    found = np.array([agent.q_values(state) for state in range(env.observation_space.n)])
    assert agent.stop_reason == "converged"
    np.testing.assert_allclose(found, model.optimal_q(0.99), atol=error)
    assert model.optimality(agent, 0.99) > 0.999


def test_rescaling_the_rewards_or_a_feature_keeps_the_policy(batch):
    basis = LSPI("CartPole-v1", RBF(30), seed=0).problem.place_features([batch]).features
    here, there = basis.transform(batch.observations), basis.transform(batch.next_observations)

    def actions(rewards, units):
        data = replace(batch, observations=here * units, next_observations=there * units)
        space = Box(-np.inf, np.inf, here.shape[1:], np.float64)
        agent = LSPI.from_spaces(space, Discrete(2), Identity(), iteration=LOOPS["stabilised"])
        agent.fit(replace(data, rewards=rewards * batch.rewards))
        assert 0 < agent.history[-1].active_features < 2 * here.shape[1]
        return agent.act_many(here * units)

    units = 10 ** np.random.default_rng(0).uniform(-3, 3, here.shape[1])
    np.testing.assert_array_equal(actions(1e4, units), actions(1.0, 1.0))


def test_a_thousand_noise_features_are_ignored():
    env = make_env("sparse_lspi/ChainWalk20-v0", rbfs=5, noise_dimensions=1000)
    agent = LSPI(env, Identity(), gamma=0.9, iteration=Iteration(max_iterations=15))
    agent.fit(collect(env, 1000, seed=4))
    assert Model(env).optimality(agent, 0.9) >= 0.95
    assert sum("noise" in feature.name for feature in agent.selected_features()) <= 2


@pytest.mark.parametrize(
    "settings", [{}, {"evaluator": "lstd", "iteration": Iteration.textbook()}], ids=str
)
def test_ten_rbfs_balance_the_pendulum(settings):
    env = make_env("sparse_lspi/InvertedPendulum-v0", features=True)
    agent = LSPI(env, Identity(), gamma=0.95, **settings).fit(collect(env, 8600, seed=1))
    assert evaluate(agent, env, episodes=1, seed=0).steps == 3000
