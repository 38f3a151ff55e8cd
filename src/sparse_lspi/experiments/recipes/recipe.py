"""Recipes: an agent's settings as a TOML file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

from sparse_lspi.agent.lspi import GAMMA, LSPI
from sparse_lspi.agent.settings import Iteration, Schedule
from sparse_lspi.data.actions import GRID
from sparse_lspi.data.datasets import Dataset
from sparse_lspi.evaluators.framework.base import Evaluator
from sparse_lspi.experiments.recipes.validation import build, suggestion
from sparse_lspi.experiments.running.sources import with_files
from sparse_lspi.features.base import Basis
from sparse_lspi.storage.archive import PathLike, replacing

Table = dict[str, Any]

_LARGEST_FILE = 2**20
_PACKAGE = Path(__file__).parents[2]
# A wheel carries copies of the recipes; an editable install has the checkout around it.
_SHIPPED = (
    _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1] / "agents"
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keys that training recipes and comparisons share."""

    data: str | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    gamma: float = GAMMA
    action_grid: int = GRID
    features: Basis | None = None
    iteration: Iteration | None = None
    schedule: Schedule | None = None


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """One training run: online in `env` for `steps`, or offline on `data`."""

    env: str | None = None
    steps: int | None = None
    seed: int | None = None
    evaluator: Evaluator | None = None

    def __post_init__(self) -> None:
        if self.env is None and self.data is None:
            raise ValueError("name an environment, a data set or a recipe")
        if self.steps is not None and self.steps < 1:
            raise ValueError(f"steps must be at least 1, not {self.steps}")

    def agent(self, dataset: Dataset | None = None) -> LSPI:
        """A new agent for the environment or, without one, for the data set's spaces."""
        if self.env is not None:
            agent = LSPI(
                self.env, **self.learning(), schedule=self.schedule, env_kwargs=self.env_kwargs
            )
            if dataset is not None:
                agent.require_spaces(dataset.observation_space, dataset.action_space)
            return agent
        assert dataset is not None
        agent = LSPI.from_spaces(dataset.observation_space, dataset.action_space, **self.learning())
        agent.env_source, agent.env_kwargs = dataset.env, dataset.env_kwargs | self.env_kwargs
        return agent

    def learning(self) -> dict[str, Any]:
        """The arguments of `LSPI.from_spaces`."""
        names = "features", "evaluator", "gamma", "iteration", "seed", "action_grid"
        return {name: getattr(self, name) for name in names}


def load_recipe(source: PathLike) -> Recipe:
    """The checked settings in a file, or in the shipped recipe of this name."""
    return build(Recipe, read_table(source))  # type: ignore[no-any-return]


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def read_table(source: PathLike) -> Table:
    """The TOML in a file, or in the shipped recipe of this name."""
    path, shipped = Path(source), shipped_recipes()
    if not path.is_file():
        if str(source) not in shipped:
            raise ValueError(f"there is no recipe {str(source)!r}{suggestion(path.stem, shipped)}")
        path = shipped[str(source)]
    if path.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is over 1 MB, which is too large for a recipe")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        backslash = "'\\'" in str(error) or "hex value" in str(error)
        hint = "; write a Windows path in 'single quotes'" if backslash else ""
        raise ValueError(f"{path} is not valid TOML: {error}{hint}") from error


def as_toml(table: Mapping[str, Any]) -> str:
    """The table with its paths made absolute, so that it runs from any folder."""
    text = tomli_w.dumps(with_files(table, Path.resolve))
    return f"# Written by sparse-lspi {metadata.version('sparse-lspi')}.\n{text}"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def assign(table: Table, key: str, value: Any) -> None:
    """Sets a dotted key. A bare name on the way, as in `evaluator = "lstd"`, becomes its `kind`."""
    *parents, last = key.split(".")
    # What a study's problem sets for itself would otherwise win.
    for problem in table["envs"] if isinstance(table.get("envs"), list) else ():
        if isinstance(problem, dict) and key.partition(".")[0] in problem:
            assign(problem, key, value)
    for parent in parents:
        inner = table.get(parent, {})
        table[parent] = dict(inner) if isinstance(inner, dict) else {"kind": inner}
        table = table[parent]
    table[last] = value


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML, `True` or `False`, or else plain text."""
    if text in ("True", "False"):
        return text == "True"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
