"""Learning the risk of losing, for the `Survival` basis. The rewards are not used.

The network learns the risk's logarithm, and is fitted as a gamma regression is: that weighs
relative errors alike everywhere, and aims at the mean risk.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.interface import FOR_SURVIVAL, bulk_of
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import Basis, FeatureMap, Sample
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.features.learned.survival import Risk, Survival
from sparse_lspi.features.placing.scaling import whitening
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.returns import lambda_targets
from sparse_lspi.iteration.settings import Iteration, Schedule
from sparse_lspi.methods.network.method import Network
from sparse_lspi.networks.network import Trainer, compiled_outputs

MOST_GAMMA = 0.96  # With a longer horizon, all safe rows have nearly the same risk.
TRACE = 0.5
ROWS_A_STEP = 256
FIRST_PASSES = 50
PACE, LEAST_PACE, SMOOTHING = 2.0, 0.03, 0.05
MOST_RATIO = 30.0  # Of a target to its estimate.
_MOST_EXPONENT = 80.0  # In single precision.


class Surviving(Network):
    name = "survival"
    # It learns the risk of the policy that plays, whose episodes are long, in many short rounds.
    schedule = Schedule(growth=0.0, iterations=1, exploration=0.0, checking=0.0)
    bulk_schedule = Schedule(first_round=12_000, window=48_000, lanes=1000)
    bulk_steps = 6_000_000
    bulk_hooks = FOR_SURVIVAL
    needs_rewards = seeks_novelty = False
    noise = 4.0  # Errors are largest in the rows that corrections act on.

    @classmethod
    def suits(cls, layout: Layout, batches: Sequence[Transitions]) -> bool:
        return isinstance(layout.features, Risk)

    @classmethod
    def expects(cls, basis: Basis) -> bool:
        return isinstance(basis, Survival)

    @classmethod
    def basis_for(cls, env: AnyEnv, steps: float, held: Layout | None) -> Basis | None:
        enough = steps >= Network.bulk_steps or (held is not None and cls.suits(held, []))
        return Survival() if enough and bulk_of(env, 1, ["bulk_survival"]) else None

    @classmethod
    def train(cls, features: FeatureMap, sample: Sample) -> FeatureMap:
        if not isinstance(features, Risk):
            return features
        rng, batches, forth = sample.rng, sample.batches, whitening(sample.x)
        first, *rest = features.layers
        pace = PACE * max(1 - sample.spent, LEAST_PACE)
        trainer = Trainer([np.linalg.solve(forth, first), *rest], pace, SMOOTHING)
        passes = features.passes if isinstance(sample.previous, Risk) else FIRST_PASSES
        single = forth.astype(np.float32)
        for back in (*rng.integers(len(batches), size=passes - 1), -1):
            z = _taken(batches[back], sample) @ single[:-1, :-1] + single[-1, :-1]
            _pass(trainer, z, batches[back], min(sample.gamma, MOST_GAMMA), rng)
        first, *rest = trainer.layers
        return replace(features, layers=((forth @ first).astype(np.float32), *rest))

    @property
    def defaults(self) -> Iteration:
        return Iteration(damping=0.8, gap=0.0, multistep=False)

    @property
    def discount(self) -> float:
        return min(self.gamma, MOST_GAMMA)

    def read(self, batch: Transitions) -> Transitions:
        return batch.with_arrays(rewards=-1.0 * batch.terminated)

    def bounds(self, projection: Projection, previous: QFunction | None) -> tuple[float, float]:
        return -1.0, 0.0  # Even if no episode ends in this batch.


def _taken(batch: Transitions, sample: Sample) -> Array:
    """The row of each action taken."""
    assert sample.actions is not None
    rows = batch.observations.reshape(-1, sample.coordinates.size)
    first = np.arange(len(batch)) * sample.coordinates.action_rows
    return rows.take(first + sample.actions.indices(batch.actions), axis=0).astype(np.float32)


def _pass(
    trainer: Trainer, z: Array, batch: Transitions, gamma: float, rng: np.random.Generator
) -> None:
    """One pass towards the λ-returns of the actions that were taken."""
    risks = np.minimum(np.exp(compiled_outputs(z, trainer.layers)[0, :, 0], dtype=float), 1.0)
    ahead = np.where(batch.terminated, 0.0, risks[batch.following])
    # The last row of an episode that was cut short is only bootstrapped from.
    known = batch.terminated | (batch.following >= 0)
    losses = np.where(known, batch.terminated, risks - gamma * ahead)
    targets = lambda_targets(losses, batch.following, risks, ahead, gamma, TRACE)
    targets, order = targets.astype(np.float32)[:, None], rng.permutation(np.flatnonzero(known))
    for at in range(0, len(order), ROWS_A_STEP):
        rows = order[None, at : at + ROWS_A_STEP]
        trainer.step(z[rows], partial(_slopes, targets[rows]))


def _slopes(risks: Array, logs: Array) -> Array:
    """The gradient of the gamma deviance, risk / estimate + log estimate, in the logarithm."""
    ratios = np.minimum(risks * np.exp(np.minimum(-logs, _MOST_EXPONENT)), MOST_RATIO)
    return np.asarray((1 - ratios) / ROWS_A_STEP)
