"""The default agent with one thing changed: a device switched off, or another evaluator."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
from learning.tasks import train

from sparse_lspi import Iteration, Schedule
from sparse_lspi.evaluators import LSTD
from sparse_lspi.features import Learned
from sparse_lspi.iteration.loop import PolicyIteration
from sparse_lspi.methods.exploring import straying


def _plain_explorer(self, greedy, exploring):
    return straying(greedy, exploring, holds=False)


def replacing(name, value):
    return partial(patch, f"sparse_lspi.{name}", value)


def _own_output(self, equations, changed, started, solve=PolicyIteration._solve):
    """Solves as usual, but plays the weights that the network came with."""
    iterate = solve(self, equations, changed, started)
    iterate.q.weights[:] = self.layout.features.start
    return iterate


# Each is the agent's settings, or else a patch of the library.
VARIANTS = {
    "default": {},
    "no-gap": {"iteration": Iteration(gap=0.0)},
    "no-damping": {"iteration": Iteration(damping=0.0)},
    "no-clipping": {"iteration": Iteration(clip=False)},
    "no-checking": {"schedule": Schedule(checking=0.0)},
    "no-shares": replacing(
        "bellman.overlap.PenaltyShares.__call__",
        lambda self: np.ones(self._projection.layout.features.size),
    ),
    "no-novelty": replacing("agent.online.improving.lacks_rewards", lambda *_: False),
    "no-holds": replacing("methods.base.Method.explorer", _plain_explorer),
    "no-least-tried": replacing("methods.network.method.Network.explorer", _plain_explorer),
    "no-changes": replacing("methods.network.choices.CHANGE_WEIGHT", 0.0),
    "no-imitation": replacing("methods.network.choices.IMITATION", 0.0),
    "no-pessimism": replacing("features.learned.joint.DOUBT", 0.0),
    "no-trace-cuts": replacing("iteration.returns.AFTER_STRAYING", 1.0),
    "one-rate": replacing("methods.network.method.Network.exploration_scales", (1.0,)),
    "one-step": {"features": Learned(trace=0.0)},
    "no-memory": {"memory": False},
    "all-inputs": replacing("methods.admission.choices.FEW_INPUTS", np.inf),
    "no-grid": replacing("features.learned.grid.Grid.of", lambda *_: None),
    "network": replacing("iteration.loop.PolicyIteration._solve", _own_output),
    "ridge-lstd": {"evaluator": LSTD(ridge=1e-2)},
    "lars-td": {"evaluator": "lars-td"},
    "omp-td": {"evaluator": "omp-td"},
    "adaptive-pbr": {"evaluator": "adaptive-pbr"},
    "mcp-pbr": {"evaluator": "mcp-pbr"},
    "l1-pbr-plain": {"evaluator": "l1-pbr-plain"},
}


def train_variant(variant, name, seed, steps=None, keep=None):
    change = VARIANTS[variant]
    with change() if callable(change) else nullcontext():
        return train(name, seed, steps, keep, **({} if callable(change) else change))
