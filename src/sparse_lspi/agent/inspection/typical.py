"""The states in which an agent is explained: from its data, its file, or a stand-in."""

import gymnasium
import numpy as np

from sparse_lspi.agent.inspection.states import States, blurred, sample_states
from sparse_lspi.agent.progress import Progress
from sparse_lspi.arrays import Array
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import collect
from sparse_lspi.features.bumps import BumpsAndLines
from sparse_lspi.features.memory import Recall
from sparse_lspi.features.placing.cube import Cube
from sparse_lspi.iteration.policy import GreedyPolicy
from sparse_lspi.methods.problem import Problem
from sparse_lspi.storage.trees import walk

_SAMPLING = 7
_STAND_INS = 1000
_SIMULATORS = "gymnasium.", "sparse_lspi."


def kept_states(problem: Problem, progress: Progress) -> States | None:
    """The sample for the agent's file: from a whole log, or from the later half of its play."""
    if not progress.batches or (progress.lacks_its_data and progress.states is not None):
        return progress.states
    rng = problem.rng(_SAMPLING)
    batches, memory = progress.batches, progress.chosen.q.memory if progress.chosen else None
    if memory:
        batches = list(map(Recall(memory, problem.actions), batches))
    if progress.logged or not progress.rounds:
        return blurred(sample_states(batches, 0, rng), problem.with_memory(memory).coordinates, rng)
    return sample_states(batches, progress.held // 2, rng)


def is_simulator(env_source: str | None) -> bool:
    """Whether this is one of Gymnasium's or our own environments, which are harmless to play."""
    spec = gymnasium.registry.get(env_source or "")
    return spec is not None and str(spec.entry_point).startswith(_SIMULATORS)


def stand_in_states(policy: GreedyPolicy, env: AnyEnv | None) -> States:
    """For a file that holds no sample: the policy's play in `env`, or else states made up."""
    rng = np.random.default_rng(0)
    if env is not None:
        return sample_states([collect(env, 3 * _STAND_INS, policy, seed=0)], 0, rng)
    return States(_made_up(policy, rng).reshape(_STAND_INS, -1))


def _made_up(policy: GreedyPolicy, rng: np.random.Generator) -> Array:
    """Rows where the features were placed or, failing that, anywhere in the space."""
    coordinates = policy.coordinates
    shape = _STAND_INS * max(1, coordinates.action_rows), coordinates.size
    low, high, whole = coordinates.low, coordinates.high, coordinates.levels > 0
    bounded = high / 2 - low / 2 < 1e30
    x = rng.standard_normal(shape)
    ends = low[bounded] - whole[bounded] / 2, high[bounded] + whole[bounded] / 2
    x[:, bounded] = rng.uniform(*ends, (len(x), bounded.sum()))
    for part in walk(policy.q.layout.features):
        if isinstance(part, Cube):
            x[:, part.columns] = part.undo(rng.random((len(x), part.dimensions)))
        elif isinstance(part, BumpsAndLines):
            u = rng.standard_normal(shape)
            u[:, part.columns] = 0.2 * u[:, part.columns] + rng.choice(part.centres, len(u))
            x = part.scaling.undo(u)
    return np.asarray(np.clip(np.where(whole, np.rint(x), x), low, high))
