"""A comparison's settings, and the runs that they call for."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sparse_lspi.data.environments import needs_import, source_file
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.catalogue import DEFAULT_EVALUATOR
from sparse_lspi.experiments.policies.playing import as_source
from sparse_lspi.experiments.recipes.recipe import Recipe
from sparse_lspi.experiments.recipes.settings import Settings, short_name
from sparse_lspi.experiments.recipes.validation import build, convert, require_known
from sparse_lspi.experiments.study.results import Result
from sparse_lspi.experiments.study.run import Conditions, Run
from sparse_lspi.features.base import Basis
from sparse_lspi.offline.solve import grid_of

_MOST_RUNS = 100_000
_LONGEST_TIME_LIMIT = 1e7
_SAME_FOR_ALL_PROBLEMS = {"envs", "seed", "penalties", "question", "time_limit"}


@dataclass(frozen=True, kw_only=True)
class Study:
    """What a comparison varies. Its other keys are those of `Conditions` and of a `Recipe`.

    A training recipe is a study too: its `env` is the problem, and its `evaluator` joins the rest.
    """

    envs: tuple[Any, ...] = ()
    name: str | None = None
    evaluators: tuple[Any, ...] = (DEFAULT_EVALUATOR, "lstd", "lars-td")
    evaluator: Any = None
    features: tuple[Any, ...] = (None,)
    baselines: tuple[Any, ...] = ()
    seed: int = 0
    seeds: int = 10
    steps: tuple[int, ...] = ()
    noise: tuple[int, ...] = (0,)
    penalties: tuple[float | Literal["auto"], ...] = ("auto",)
    time_limit: float = 600.0

    def __post_init__(self) -> None:
        if min(self.steps, default=1) < 1 or min(self.noise, default=-1) < 0:
            raise ValueError("steps must each be at least 1, and noise must list counts from 0 up")
        if not (self.evaluators and self.features and self.penalties) or self.seeds < 1:
            raise ValueError("a study needs at least one evaluator, basis, penalty and seed")
        if not 0 < self.time_limit <= _LONGEST_TIME_LIMIT:
            raise ValueError(
                f"time_limit must be above 0 and at most {_LONGEST_TIME_LIMIT:,.0f} seconds, "
                f"not {self.time_limit}"
            )


KEYS = {part.name: kind for kind in (Recipe, Conditions, Study) for part in fields(kind)}
"""Each key of a comparison, and the class that it is a field of."""


def plan(settings: Settings) -> tuple[Study, list[tuple[Result, Run]]]:
    """The study, and each run with its result's labels. Any mistake is found here, not in a run."""
    whole, names = _part(Study, settings), []
    runs: list[tuple[Result, Run]] = []
    for entry in whole.envs or [Settings()]:
        own = entry if isinstance(entry, Mapping) else {"env": entry}
        require_known(own, sorted(KEYS.keys() - _SAME_FOR_ALL_PROBLEMS), "envs.")
        given = {**settings, **own}
        study, recipe = _part(Study, given), _part(Recipe, given)
        names.append(study.name or short_name(recipe.env if recipe.data is None else recipe.data))
        _require_distinct("problems", names)
        for run in _runs(names[-1], study, _with_data(recipe, study), _part(Conditions, given)):
            runs.append(run)
            if max(len(runs), study.seeds) > _MOST_RUNS:
                raise ValueError(f"this study goes past the limit of {_MOST_RUNS:,} runs")
    return whole, runs


def _part(kind: Any, settings: Settings) -> Any:
    require_known(settings, KEYS)
    return build(kind, {key: value for key, value in settings.items() if KEYS[key] is kind})


def _runs(
    problem: str, study: Study, base: Recipe, conditions: Conditions
) -> Iterator[tuple[Result, Run]]:
    learners, seeds = _learners(study), range(study.seed, study.seed + study.seeds)
    baselines = [(name, as_source(entry)) for name, entry in map(_baseline, study.baselines)]
    _require_distinct(
        "evaluators or baselines", [name for name, *_ in learners] + [name for name, _ in baselines]
    )
    base = replace(base, features=learners[0][2], steps=max(study.steps, default=None))
    if conditions.question == "prediction":
        base = replace(base, action_grid=grid_of(base.agent().problem))
    for noise in dict.fromkeys(study.noise):
        kwargs = base.env_kwargs | ({"noise_dimensions": noise} if noise else {})
        recipe = replace(base, env_kwargs=kwargs, seed=study.seed)
        default = Run(recipe, conditions).check([policy for _, policy in baselines])
        for steps in dict.fromkeys(study.steps or [default]):
            for seed in seeds:
                for name, evaluator, basis in learners:
                    for penalty, tuned in _penalised(evaluator, study.penalties).items():
                        own = replace(
                            recipe, steps=steps, seed=seed, evaluator=tuned, features=basis
                        )
                        run = Run(own, conditions, trace_path=seed == study.seed)
                        yield Result(problem, name, seed, steps, noise, penalty), run
        for seed, (name, policy) in itertools.product(seeds, baselines):
            run = Run(replace(recipe, steps=default, seed=seed), conditions, policy)
            yield Result(problem, name, seed, None, noise, None, baseline=True), run


def _learners(study: Study) -> list[tuple[str, Evaluator, Basis | None]]:
    """Each evaluator on each basis, with a label that names the basis if there are several."""
    given, found = study.evaluators, []
    if study.evaluator is not None and study.evaluator not in given:
        given = (study.evaluator, *given)
    for name, entry in map(_named, given):
        evaluator = convert(Evaluator, entry, "evaluator")
        for basis_name, basis in map(_named, study.features):
            label = f"{name} + {basis_name}" if len(study.features) > 1 else name
            found.append((label, evaluator, convert(Basis | None, basis, "features")))
    return found


def _with_data(recipe: Recipe, study: Study) -> Recipe:
    """With its data set read, and the environment that this records if it needs no code run."""
    if (data := recipe.dataset) is None:
        return recipe
    if any(study.noise):
        raise ValueError("noise is added to an environment's observations, not to a data set")
    recipe = replace(recipe, data=data, columns={})
    if recipe.env is not None or data.env is None or needs_import(data.env):
        return recipe
    return replace(recipe, env=data.env, env_kwargs=data.env_kwargs | recipe.env_kwargs)


def _named(entry: Any) -> tuple[str, Any]:
    """The label of an evaluator, a basis or a baseline, and the entry without its `name` key."""
    if not isinstance(entry, Mapping):
        return short_name("automatic" if entry is None else entry), entry
    settings = {key: value for key, value in entry.items() if key != "name"}
    listed = ", ".join(f"{key}={value}" for key, value in settings.items() if key != "kind")
    label = short_name(settings.get("kind", DEFAULT_EVALUATOR)) + (f"({listed})" if listed else "")
    return str(entry.get("name") or label), settings if listed else settings.get("kind", {})


def _baseline(entry: Any) -> tuple[str, Any]:
    """As `_named`, with enough of a path to tell `a/agent.npz` from `b/agent.npz`."""
    if not isinstance(entry, str | Path):
        return _named(entry)
    return "/".join(Path(entry).parts[-1 if source_file(str(entry)) else -2 :]), entry


def _penalised(evaluator: Any, penalties: Sequence[Any]) -> dict[float | None, Any]:
    """The evaluator at each penalty, with None for its own; or as it is, if it has none to set."""
    tuned = {p: each for p in penalties if p != "auto" and (each := _with_penalty(evaluator, p))}
    return tuned if tuned and "auto" not in penalties else {None: evaluator, **tuned}


def _with_penalty(evaluator: Any, penalty: float) -> Any:
    """A copy with this penalty, through any wrappers; None if it has no `penalty` field."""
    own = {part.name for part in fields(evaluator)} if is_dataclass(evaluator) else set()
    if "penalty" in own:
        return replace(evaluator, penalty=penalty)
    inner = _with_penalty(evaluator.inner, penalty) if "inner" in own else None
    return None if inner is None else replace(evaluator, inner=inner)


def _require_distinct(what: str, names: Sequence[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two {what} are called {repeated[0]!r}; drop one, or give it a `name`")
