"""Checkers that say what is wrong with a user's own basis or evaluator."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.system import BellmanSystem
from sparse_lspi.data.environments import EnvSource
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.play.collection import collect
from sparse_lspi.data.play.interface import open_env, spaces_of
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.evaluators.lstd import LSTD
from sparse_lspi.features.base import FeatureMap
from sparse_lspi.features.function import ActionCalls
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.iteration.settings import Iteration
from sparse_lspi.solvers.operators import dense

_STEPS = 400
_ROWS = 50
_GAMMA = 0.5


def check_basis(basis: Any, env: EnvSource | Dataset = "CartPole-v1") -> None:
    """Try a basis or a feature function on random play in `env`, or on a data set.

    Raises a ValueError that says what is wrong and how to put it right.

    Args:
        basis: A basis, or a function φ(s) or φ(s, a).
        env: An environment in any form that `LSPI` takes, or a `Dataset`.

    >>> check_basis(lambda state: [1.0, state[2], state[3]], "CartPole-v1")
    """
    data = env if isinstance(env, Dataset) else _random_play(env)
    batch = data.transitions[:_STEPS]
    settings = LSTD(ridge=1.0), _GAMMA, Iteration.textbook(max_iterations=1), 0
    agent = LSPI.from_spaces(data.observation_space, data.action_space, basis, *settings)
    with _blamed(basis, "while being fitted"):
        features, twin = (basis_of(agent.problem.place_features([batch])) for _ in range(2))
        _check_names(features)
    x = _inputs(agent, features, batch)
    with _blamed(basis, "on the observations"):
        matrix = _transformed(features, x)
        _check_consistency(features, x, matrix)
        _require(
            _same(_transformed(twin, x), matrix),
            "two fits with one seed gave different features; draw random numbers from sample.rng",
        )
    continuous = agent.problem.coordinates.levels == 0
    if x.dtype.kind == "f" and continuous.any():
        with _blamed(basis, "outside the range of the data, where a better policy may well go"):
            _transformed(features, _farther(x, continuous, agent))
    with _blamed(basis, "in an agent"):
        _check_saving(agent, basis, batch)


def check_evaluator(evaluator: Evaluator) -> None:
    """Try an evaluator on easy and on awkward Bellman systems, and inside an agent.

    Raises a ValueError that says what is wrong and on which kind of system.

    Args:
        evaluator: Any object with `solve(system, start)`.

    >>> check_evaluator(LSTD(ridge=0.01))
    """
    agent = LSPI(
        "sparse_lspi/ChainWalk20-v0",
        np.ravel,
        evaluator,
        gamma=_GAMMA,
        iteration=Iteration(max_iterations=3),
        seed=0,
        env_kwargs={"rbfs": 3},
    )
    rng = np.random.default_rng(0)
    phi, following = rng.standard_normal((2, _STEPS, 5))
    truth = np.array([30.0, -20.0, 10.0, 0.0, 0.0])
    rewards = (phi - _GAMMA * following) @ truth + rng.standard_normal(_STEPS)
    with _blamed(evaluator, "on an easy system"):
        weights = _solved(evaluator, BellmanSystem.from_features(phi, following, rewards, _GAMMA))
        _require(
            np.linalg.norm(weights - truth) < np.linalg.norm(truth),
            f"its weights {weights.round(2)} are no nearer to the true {truth} than zero is",
        )
    states = sparse.eye_array(8, format="csr")[rng.integers(7, size=_STEPS + 1)]
    awkward: dict[str, tuple[Matrix, Matrix, Vector]] = {
        "sparse features and a state never seen": (states[:-1], states[1:], rewards),
        "duplicate columns": (np.tile(phi, 2), np.tile(following, 2), rewards),
        "more features than samples": (phi[:40].T, following[:40].T, rewards[:5]),
        "one sample": (phi[:1], following[:1], rewards[:1]),
        "rewards that are all 0": (phi, following, 0 * rewards),
    }
    for kind, arrays in awkward.items():
        with _blamed(evaluator, f"on a system with {kind}"):
            _solved(evaluator, BellmanSystem.from_features(*arrays, _GAMMA))
    with _blamed(evaluator, "in an agent, whose intercept has a penalty weight of 0"):
        agent.fit(collect(agent.env, _STEPS, seed=0))


@contextmanager
def _blamed(culprit: Any, when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        name = getattr(culprit, "__name__", type(culprit).__name__)
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{name} fails {when}: {kind}{error}") from error


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _same(first: Any, second: Any) -> bool:
    """Equal up to the rounding of single precision, in which observations often come."""
    tolerance = 1e-4 * np.abs(second).max()
    return np.shape(first) == np.shape(second) and bool((abs(first - second) <= tolerance).all())


def _random_play(env: EnvSource) -> Dataset:
    opened = open_env(env)
    return Dataset(collect(opened, _STEPS, seed=0), *spaces_of(opened))


def _inputs(agent: LSPI, features: FeatureMap, batch: Transitions) -> Array:
    """Some rows as the agent would pass them, which is in the observations' own dtype."""
    batch = batch[:: max(1, len(batch) // _ROWS)]
    x, actions = batch.flat_observations, agent.actions.indices(batch.actions)
    if rows := agent.problem.coordinates.action_rows:
        return np.array(x.reshape(len(x), rows, -1)[np.arange(len(x)), actions])
    return np.column_stack([x, actions]) if isinstance(features, ActionCalls) else np.array(x)


def _farther(x: Array, continuous: Array, agent: LSPI) -> Array:
    """The rows spread ten times as wide, though still within the space's bounds."""
    coordinates, moved = agent.problem.coordinates, x.copy()
    seen = moved[:, : coordinates.size]
    wide = np.clip(10 * seen - 9 * seen.mean(axis=0), coordinates.low, coordinates.high)
    seen[:, continuous] = wide[:, continuous]
    return moved


def _check_names(features: FeatureMap) -> None:
    names = features.names
    _require(
        not isinstance(names, str) and len(names) and all(isinstance(n, str) for n in names),
        "names must be a list with one string for each feature",
    )
    _require(len(names) == features.size, f"it has {len(names)} names but size {features.size}")
    _require(len(set(names)) == len(names), "some features share a name; give each its own")


def _transformed(features: FeatureMap, x: Array) -> Array:
    given = x.copy()
    result = features.transform(given)
    _require(np.array_equal(given, x), "transform changed its input; work on a copy")
    _require(
        isinstance(result, np.ndarray) or sparse.issparse(result),
        f"transform must return a numpy or CSR array, not {type(result).__name__}",
    )
    _require(
        result.shape == (len(x), features.size),
        f"transform returned shape {result.shape} for {len(x)} rows and {features.size} names",
    )
    matrix = dense(result)
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        raise ValueError(f"{features.names[column]} is {matrix[row, column]} at {x[row]}")
    return matrix


def _check_consistency(features: FeatureMap, x: Array, matrix: Array) -> None:
    kept = matrix.copy()
    backwards = _transformed(features, x[::-1])[::-1]
    _require(np.array_equal(matrix, kept), "transform reuses its output; return a new array")
    _require(_same(_transformed(features, x), kept), "transform is not repeatable; draw in fit")
    alone = np.vstack([_transformed(features, row[None]) for row in x])
    _require(
        _same(alone, kept) and _same(backwards, kept),
        "a row's features depend on the other rows; take means, scales and ranges in fit",
    )
    _require(
        np.ptp(kept, axis=0).any() or not np.ptp(x, axis=0).any(),
        "every feature is constant, so no two states can be told apart",
    )
    if x.dtype.kind != "f":
        _require(
            _same(_transformed(features, x.astype(float)), kept),
            f"the features of {x.dtype} rows differ from those of floats; convert x to float first",
        )
    weights = np.random.default_rng(0).standard_normal((features.size, 2))
    for some in (weights, weights[:, 0].copy()):
        _require(
            _same(features.values(x, some), kept @ some)
            and _same(features.values(x[:1], some), kept[:1] @ some),
            f"values(x, weights) is not transform(x) @ weights for weights of shape {some.shape}",
        )


def _check_saving(agent: LSPI, basis: Any, batch: Transitions) -> None:
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        # Random play may well find no reward, which is no fault of the basis.
        warnings.filterwarnings("ignore", "the reward never varies")
        agent.fit(batch)
        try:
            agent.save(Path(folder, "agent.npz"))
            loaded = LSPI.load(Path(folder, "agent.npz"), features=basis)
            seen, taken = batch.observations[:_ROWS], batch.actions[:_ROWS]
            _require(
                all(_same(*(a.q_values(x, actions=taken) for a in (loaded, agent))) for x in seen),
                "its features changed",
            )
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"it does not survive saving and loading ({error}); make the feature map a "
                f"dataclass whose fields, arrays and plain values, hold all that it needs"
            ) from error


def _solved(evaluator: Evaluator, system: BellmanSystem) -> Vector:
    parts = (system.b, system.penalty_weights, system.a.whole(), system.projected.target)
    before = [dense(part).copy() for part in parts]
    weights = _weights(evaluator.solve(system), system).copy()
    _require(
        all(map(np.array_equal, map(dense, parts), before)),
        "solve changed the system, whose arrays are cached and shared; work on copies",
    )
    again = _weights(evaluator.solve(system), system)
    _require(_same(again, weights), "two solves of one system differ; fix any random seed")
    _weights(evaluator.solve(system, weights.copy()), system)
    return weights


def _weights(estimate: Any, system: BellmanSystem) -> Vector:
    _require(
        isinstance(estimate, Estimate),
        f"solve must return Estimate(weights), not {type(estimate).__name__}",
    )
    weights = np.asarray(estimate.weights, dtype=float)
    _require(
        weights.shape == (system.size,),
        f"its weights have shape {weights.shape}, but the system has {system.size} columns",
    )
    _require(
        np.isfinite(weights).all(),
        "its weights are not finite; on failure return the last good ones with converged=False",
    )
    _require(estimate.converged or estimate.note, "it did not converge, and its note is empty")
    return weights
