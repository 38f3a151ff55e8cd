"""The recipe: all that decides how one agent is trained, by `train` or in a run of `compare`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_type_hints

from sparse_lspi.agent.lspi import GAMMA, LSPI
from sparse_lspi.data.datasets import Dataset, read_dataset
from sparse_lspi.data.environments import AnyEnv, EnvSource, describe_env
from sparse_lspi.data.play.interface import open_env
from sparse_lspi.data.tables.reader import read_table
from sparse_lspi.data.wrappers import WRAPPERS, named
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.experiments.recipes.settings import read_settings
from sparse_lspi.experiments.recipes.validation import build, convert, require_known
from sparse_lspi.features.base import Basis
from sparse_lspi.iteration.settings import Iteration, Schedule
from sparse_lspi.limits import make_counts
from sparse_lspi.storage.archive import PathLike

FOR_TRAIN_ALONE = "workers", "minutes", "test_episodes", "test_env", "test_env_kwargs"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One training run: a fit on `data`, or learning in `env` for `steps`, or one after the other.

    `data` is anything that `read_dataset` takes, and `columns` holds keywords of `read_table`. The
    `wrappers` join `env_kwargs`. `info` names numbers for the tests to report. `FOR_TRAIN_ALONE`
    lists the fields that a comparison ignores, and the others are the arguments of `LSPI`.
    """

    env: EnvSource | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    data: Any = None
    columns: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    seed: int | None = None
    gamma: float = GAMMA
    action_grid: int | None = None
    memory: bool | None = None
    evaluator: Evaluator | None = None
    features: Basis | None = None
    iteration: Iteration | None = None
    schedule: Schedule | None = None
    wrappers: tuple[Any, ...] = ()
    info: tuple[str, ...] = ()
    workers: int | None = None
    minutes: float | None = None
    test_episodes: int | None = None
    test_env: EnvSource | None = None
    test_env_kwargs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.env is None and self.data is None:
            raise ValueError("name an environment, a data set or a recipe")
        if self.columns and (self.data is None or isinstance(self.data, Dataset)):
            raise ValueError("columns names the columns of a table, so it needs one as data")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise ValueError(f"minutes must be a number above 0, not {self.minutes}")
        make_counts(self, "steps", "workers")
        make_counts(self, "test_episodes", least=0)
        if self.wrappers:
            kwargs = self.env_kwargs | {WRAPPERS: [named(one) for one in self.wrappers]}
            object.__setattr__(self, "env_kwargs", kwargs)

    @cached_property
    def dataset(self) -> Dataset | None:
        """What `data` names, read once."""
        if self.data is None or isinstance(self.data, Dataset):
            return self.data
        return read_data(self.data, self.columns)

    def agent(self, opened: AnyEnv | None = None) -> LSPI:
        """A new agent for the environment, perhaps `opened` already, or else for the data set."""
        data = self.dataset
        if self.env is not None:
            opened = opened or open_env(self.env, **self.env_kwargs)
            agent = LSPI(opened, **self.learning(), schedule=self.schedule)
            agent.env_source, agent.env_kwargs = describe_env(self.env, self.env_kwargs)
            if data is not None:
                agent.problem.require_spaces(data.observation_space, data.action_space)
            return agent
        assert data is not None
        agent = LSPI.from_spaces(data.observation_space, data.action_space, **self.learning())
        agent.env_source, agent.env_kwargs = data.env, data.env_kwargs | self.env_kwargs
        return agent

    def learning(self) -> dict[str, Any]:
        """The arguments of `LSPI.from_spaces` that this recipe sets."""
        names = "features", "evaluator", "gamma", "iteration", "seed", "action_grid", "memory"
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def read_data(source: Any, columns: Mapping[str, Any], like: Any = None) -> Dataset:
    """`read_dataset`, with `columns` checked against the keywords of `read_table`."""
    hints = get_type_hints(read_table)
    require_known(
        columns, [key for key in hints if key not in ("source", "like", "return")], "columns."
    )
    named = {key: convert(hints[key], value, f"columns.{key}") for key, value in columns.items()}
    return read_dataset(source, like, **named)


def load_recipe(source: PathLike) -> Recipe:
    """The checked recipe in the TOML file `source`, or the shipped recipe of that name.

    >>> load_recipe("acrobot").env
    'Acrobot-v1'
    """
    return build(Recipe, read_settings(source))
