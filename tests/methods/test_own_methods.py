"""A user's learned basis, and a new method, need no change to the loop."""

from dataclasses import dataclass, replace

import gymnasium
import numpy as np

from sparse_lspi import LSPI
from sparse_lspi.features import RBF, FeatureMap
from sparse_lspi.methods import catalogue
from sparse_lspi.methods.base import Method


@dataclass(frozen=True, eq=False)
class Counted(FeatureMap):
    fits: int
    names = ("constant", "angle", "turning")
    start = np.array([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])

    def transform(self, x):
        return np.column_stack([np.ones(len(x)), x[:, 2:]])


@dataclass(frozen=True)
class Learning:
    def fit(self, sample):
        return Counted(1 + (sample.previous.fits if sample.previous else 0))


def test_a_basis_with_start_weights_is_fitted_in_every_round_as_ours_is():
    agent = LSPI("CartPole-v1", Learning(), seed=0).learn(4000)
    assert agent.choices.basis == "learned" and agent.choices.iteration.multistep
    assert agent._progress.latest.q.layout.features.fits == len(agent.rounds) > 4


def test_a_method_is_one_class_and_one_line(monkeypatch):
    class Leftward(Method):
        name = "leftward"
        schedule = replace(Method.schedule, checking=0.0)

        def explorer(self, greedy, exploring):
            return lambda x, masks: np.zeros(len(x), int)

    monkeypatch.setattr(catalogue, "METHODS", [Leftward, *catalogue.METHODS])
    lanes = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="sync")
    for env in ("CartPole-v1", lanes):
        agent = LSPI(env, RBF(5), seed=0).learn(2000)
        assert agent.choices.basis == "leftward" and not agent.batch.actions[-500:].any()
