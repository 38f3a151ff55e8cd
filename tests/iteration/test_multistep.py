"""Multi-step returns in the cached system."""

import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, Iteration, collect
from sparse_lspi.features import RBF
from sparse_lspi.iteration.loop import PolicyIteration
from sparse_lspi.iteration.returns import lambda_targets


def test_the_system_is_its_definition_across_lanes_and_batches(factorisations):
    trace, gamma = 0.6, 0.9
    batch = collect(gymnasium.make_vec("CartPole-v1", 3), 600, seed=0)
    iteration = Iteration(trace, 0.0, clip=False, standardise=False, multistep=True)
    problem = LSPI("CartPole-v1", RBF(8), gamma=gamma, iteration=iteration, seed=0).problem
    loop = PolicyIteration(problem, problem.place_features([batch]), [batch[:200], batch[200:]], [])
    loop.run(3)
    q, features = loop.iterate.q, loop.layout.features.transform(batch.observations)
    ahead = q.scores(batch.next_observations).max(axis=1) * ~batch.terminated
    greedy = q.scores(batch.observations).argmax(axis=1)

    def onward(row):
        """The λ-return from the row's next state."""
        if (following := batch.following[row]) < 0:
            return ahead[row]
        later = (1 - trace) * ahead[following] + trace * onward(following)
        kept = 1.0 if greedy[following] == batch.actions[following] else 0.35
        return kept * (batch.rewards[following] + gamma * later) + (1 - kept) * ahead[row]

    targets = batch.rewards + gamma * trace * np.array([onward(row) for row in range(len(batch))])
    b = [(targets * (batch.actions == action)) @ features / len(batch) for action in (0, 1)]
    np.testing.assert_allclose(loop.system().b, np.concatenate(b), rtol=1e-5)
    assert factorisations() == 1


@pytest.mark.parametrize(("amounts", "expected"), [(False, 1 + 0.35 * -3), (True, 1 - 3 + 2)])
def test_a_later_step_that_strayed_counts_for_less(amounts, expected):
    rewards, following, zero = np.array([1.0, -3.0]), np.array([1, -1]), np.zeros(2)
    margins = np.array([0.0, -4.0])
    targets = lambda_targets(rewards, following, zero, zero, 1.0, 1.0, margins, amounts=amounts)
    assert targets.tolist() == pytest.approx([expected, -3])
