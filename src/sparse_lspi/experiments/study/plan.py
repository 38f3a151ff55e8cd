"""A comparison's settings, and the runs that they call for."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from typing import Any, Literal

from sparse_lspi.data.datasets import read_dataset
from sparse_lspi.data.environments import needs_import
from sparse_lspi.evaluators.framework.base import Evaluator
from sparse_lspi.experiments.playing import RANDOM, agent_file
from sparse_lspi.experiments.recipes.recipe import Table
from sparse_lspi.experiments.recipes.validation import DEFAULT_EVALUATOR, build, convert
from sparse_lspi.experiments.running.sources import fingerprint, short_name
from sparse_lspi.experiments.study.results import Result
from sparse_lspi.experiments.study.trial import Conditions, Question, Trial, with_penalty

_MOST_RUNS = 100_000
_LONGEST_TIME_LIMIT = 1e7


@dataclass(frozen=True, kw_only=True)
class Setup(Conditions):
    """One problem and its sweeps. Each of these keys may differ between a study's problems."""

    name: str | None = None
    evaluators: tuple[Any, ...] = (DEFAULT_EVALUATOR, "lstd", "lars-td")
    evaluator: Any = None
    seeds: int = 10
    steps: tuple[int, ...] = ()
    noise: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.steps, default=1) < 1 or min(self.noise, default=-1) < 0:
            raise ValueError("steps must each be at least 1, and noise must list counts from 0 up")
        if not self.evaluators or self.seeds < 1:
            raise ValueError("a study needs at least one evaluator and one seed")
        if self.data is not None and any(self.noise):
            raise ValueError("noise is added to an environment's observations, not to a data set")


@dataclass(frozen=True, kw_only=True)
class Study(Setup):
    """Every evaluator on every problem, at each point of the sweeps, with each seed.

    A training recipe is a study too: its `env` is the problem, and its `evaluator` joins the rest.
    """

    envs: tuple[Any, ...] = ()
    seed: int = 0
    penalties: tuple[float | Literal["auto"], ...] = ("auto",)
    question: Question = "control"
    time_limit: float = 600.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.envs and self.env is None and self.data is None:
            raise ValueError("name an environment, a data set or a recipe")
        if not self.penalties:
            raise ValueError("a study needs at least one penalty")
        if not 0 < self.time_limit <= _LONGEST_TIME_LIMIT:
            raise ValueError(
                f"time_limit must be above 0 and at most {_LONGEST_TIME_LIMIT:,.0f} seconds, "
                f"not {self.time_limit}"
            )


@dataclass(frozen=True)
class Run:
    """`table` builds the `Trial`, and `blank` is its result with only the labels filled in."""

    blank: Result
    table: Table = field(repr=False)

    @cached_property
    def key(self) -> str:
        """Names the run on disk."""
        return fingerprint([self.blank.problem, self.blank.evaluator, self.table])

    @property
    def batch_key(self) -> str:
        """The same for the runs that share their transitions."""
        own = ("evaluator", "penalty", "trace_path")
        return fingerprint({key: value for key, value in self.table.items() if key not in own})


def plan(table: Table) -> tuple[Study, list[Run]]:
    """The checked study and its runs. A mistake in any setting is found here, before any run."""
    study: Study = build(Study, table)
    shared = {part.name: table[part.name] for part in fields(Setup) if part.name in table}
    runs: list[Run] = []
    names = []
    for entry in study.envs or (study.env,):
        given = shared | (dict(entry) if isinstance(entry, Mapping) else {"env": entry})
        setup: Setup = build(Setup, given, "envs")
        names.append(setup.name or short_name(setup.data or setup.env))
        _require_distinct("problems", names)
        entrants, cases = _entrants(setup, study), list(_cases(setup, given, study))
        if len(runs) + len(cases) * setup.seeds * len(entrants) > _MOST_RUNS:
            raise ValueError(f"this study goes past the limit of {_MOST_RUNS:,} runs")
        seeds = range(study.seed, study.seed + setup.seeds)
        runs += [
            Run(
                Result(names[-1], name, seed, case["steps"], noise, own["penalty"]),
                case | own | {"seed": seed, "trace_path": seed == study.seed},
            )
            for (noise, case), seed, (name, own) in itertools.product(cases, seeds, entrants)
        ]
    return study, runs


def _entrants(setup: Setup, study: Study) -> list[tuple[str, Table]]:
    """Each evaluator at each penalty; or once, if it has no penalty to set."""
    given = [*setup.evaluators]
    if setup.evaluator is not None and setup.evaluator not in given:
        given.insert(0, setup.evaluator)
    named = [_named(entry) for entry in given]
    _require_distinct("evaluators", [name for name, _ in named])
    penalties = [None if penalty == "auto" else penalty for penalty in study.penalties]
    entrants = []
    for name, entry in named:
        evaluator = convert(Evaluator, entry, "evaluator")
        usable = [p for p in penalties if p is None or with_penalty(evaluator, p) is not None]
        for penalty in dict.fromkeys(usable or [None]):
            entrants.append((name, {"evaluator": entry, "penalty": penalty}))
    return entrants


def _named(entry: Any) -> tuple[str, Any]:
    """An evaluator's label, and the entry without its `name` key."""
    if not isinstance(entry, Mapping):
        return short_name(entry), entry
    settings = dict(entry)
    name, kind = settings.pop("name", None), settings.pop("kind", DEFAULT_EVALUATOR)
    listed = ", ".join(f"{key}={value}" for key, value in settings.items())
    label = str(name or short_name(kind) + (f"({listed})" if listed else ""))
    return label, {"kind": kind, **settings} if settings else kind


def _cases(setup: Setup, given: Table, study: Study) -> Iterator[tuple[int, Table]]:
    """For each point of the problem's sweeps, its noise and its part of a `Trial`."""
    case = {part.name: given[part.name] for part in fields(Conditions) if part.name in given}
    if isinstance(setup.policy, str | PathLike) and setup.policy != RANDOM:
        case["policy"] = str(agent_file(str(setup.policy)))
    case |= {"question": study.question} | _logged_env(setup)
    most = max(setup.steps, default=None)
    for noise in dict.fromkeys(setup.noise):
        noisy = {"noise_dimensions": noise} if noise else {}
        point = case | {"env_kwargs": case.get("env_kwargs", {}) | noisy}
        default = build(Trial, point | {"seed": study.seed, "steps": most}).check()
        for steps in dict.fromkeys(setup.steps or [default]):
            yield noise, point | {"steps": steps}


def _logged_env(setup: Setup) -> Table:
    """The environment that a data set records, if none is named and it needs no code run."""
    if setup.data is None or setup.env is not None:
        return {}
    dataset = read_dataset(setup.data)
    if dataset.env is None or needs_import(dataset.env):
        return {}
    return {"env": dataset.env, "env_kwargs": dataset.env_kwargs | setup.env_kwargs}


def _require_distinct(what: str, names: Sequence[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two {what} are called {repeated[0]!r}; drop one, or give it a `name`")
