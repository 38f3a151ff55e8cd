"""A training run and its folder: the agent, its recipe, a learning curve and a checkpoint."""

import itertools
import math
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparse_lspi.agent.evaluation import evaluate
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.agent.progress import Round
from sparse_lspi.data.environments import AnyEnv, needs_import
from sparse_lspi.data.play.interface import spaces_of, time_limit
from sparse_lspi.data.wrappers import WRAPPERS, harmless, named
from sparse_lspi.evaluators.catalogue import DEFAULT_EVALUATOR
from sparse_lspi.experiments.recipes.recipe import FOR_TRAIN_ALONE, Recipe
from sparse_lspi.experiments.recipes.settings import (
    Settings,
    absolute,
    as_toml,
    is_users_own,
    read_settings,
    short_name,
)
from sparse_lspi.experiments.recipes.validation import build
from sparse_lspi.experiments.running.folders import REPLACEMENT, locked, promote, write_text
from sparse_lspi.experiments.running.pace import Pace
from sparse_lspi.experiments.training.testing import Outcome, SpotChecks, final_test
from sparse_lspi.offline.verdict import Verdict, judge
from sparse_lspi.processes.workers import Workers, open_with_workers
from sparse_lspi.storage.trees import walk

AGENT, CHECKPOINT = "agent.npz", "checkpoint.npz"
RECIPE, CURVE = "recipe.toml", "learning-curve.png"
_FILES = AGENT, CHECKPOINT, RECIPE, CURVE
_TESTING_SHARE, _SHORTEST_TEST, _LONGEST_TEST = 0.2, 5.0, 30.0
_OWN_SHARE, _DRAWING_SECONDS = 0.33, 2.0
"""The agent's part of a test that has a deadline, and what is kept back for the picture."""
_WHOLE_EPISODES = 10
_CHECKPOINT_SECONDS = 5.0
_WORK_PER_CHECKPOINT = 20
"""Learning goes on for at least this many times as long as the last checkpoint took to write."""


class Training:
    """Prepares a run in a `run_folder`; `run` carries it out.

    A run that is to replace another works in a subfolder, and takes the other's place only when it
    has finished. `folder` is where its files are now.
    """

    def __init__(
        self,
        settings: Settings,
        out: Path,
        *,
        resume: bool = False,
        overwrite: bool = False,
        scheduler: str | None = None,
        began: float | None = None,
    ) -> None:
        self.out, self.folder = out, _working_folder(out, resume, overwrite)
        self._resumed = resume and (self.folder / RECIPE).exists()
        if self._resumed:
            settings = _continued(settings, self.folder / RECIPE)
        self.recipe = recipe = build(Recipe, settings)
        self.online = recipe.data is None or bool(recipe.steps or recipe.minutes)
        if self.online and recipe.env is None:
            raise ValueError("name the environment in which to go on from the data set")
        if recipe.env is None and (recipe.workers or scheduler) and not recipe.test_env:
            raise ValueError("workers play copies of an environment, and none is named")
        self._deadline = (began or time.monotonic()) + 60 * (recipe.minutes or math.inf)
        self._workers, self._scheduler, self._env = recipe.workers, scheduler, None
        if recipe.env is not None:
            self._env = open_with_workers(recipe.env, self._workers, scheduler, recipe.env_kwargs)
            self._workers = self._env.count if isinstance(self._env, Workers) else None
        self.agent = recipe.agent(self._env)
        if self._resumed and self.online:
            self.agent = _restored(recipe, self.folder, self._env) or self.agent
        if recipe.test_env or recipe.test_env_kwargs:  # A mistake must not wait for the end.
            with closing(self._test_env(None, None)) as env:
                self.agent.problem.require_spaces(*spaces_of(env))
        timed = recipe.minutes is not None
        self.steps = recipe.steps or (
            self.agent.default_steps if self.online and not timed else None
        )
        if self.steps is not None and self.steps < self.agent.steps:
            raise ValueError(f"{out} has taken {self.agent.steps:,} steps already; ask for more")
        chosen = {"seed": self.agent.problem.seed, "gamma": recipe.gamma, "steps": self.steps}
        chosen["workers"] = self._workers
        self._toml = as_toml(
            {"evaluator": DEFAULT_EVALUATOR, **settings}
            | {k: v for k, v in chosen.items() if v is not None}
        )
        self.name = short_name(recipe.env or recipe.data)
        self.checks = SpotChecks(self.agent)
        self.saved, self._due = False, 0.0

    def run(self, callback: Callable[[Round], Any] = lambda record: None) -> None:
        """Learn, and write the folder. Whatever ends the run, the best agent so far is kept."""
        agent, left = self.agent, None if self.steps is None else self.steps - self.agent.steps
        share = 1 - _TESTING_SHARE * (self.recipe.test_episodes != 0)
        end = time.monotonic() + share * (self._deadline - time.monotonic()) - _DRAWING_SECONDS
        pace = Pace(agent.steps, self.steps or 0, "steps", "fewer --steps, or more --workers")

        def after_round(_: LSPI, record: Round) -> None:
            if time.monotonic() >= self._due:
                self._save()
            self.checks.after(record)
            callback(record)
            if end == math.inf:
                pace.note(record.steps)

        try:
            if self.recipe.dataset is not None and not agent.fitted:
                agent.fit(self.recipe.dataset.transitions)
            if self.online and left != 0:
                minutes = None if end == math.inf else max(end - time.monotonic(), 1) / 60
                agent.learn(left, after_round, minutes=minutes)
            elif not agent.fitted and agent.batch is not None:
                agent.fit(agent.batch)
            self._keep()
        except BaseException:
            if agent.fitted or (agent.batch is not None and self.folder == self.out):
                self._keep()
            raise
        if self.folder != self.out:
            for name in _FILES:
                if not (self.folder / name).exists():
                    (self.out / name).unlink(missing_ok=True)
            promote(self.folder)
            self.folder = self.out

    def test(self, learning_seconds: float) -> Outcome:
        """Plays the saved agent in a new environment, or in the workers' copies."""
        from sparse_lspi.experiments.report.training import draw_learning

        recipe, agent, env = self.recipe, self._saved(), self._env
        if not isinstance(env, Workers) or recipe.test_env or recipe.test_env_kwargs:
            self.close()
            env = self._env = self._test_env(self._workers, self._scheduler)
        # Starting the workers' processes is not to be taken for slow play.
        copies, steps = self._workers or 1, self.checks.steps
        steps += evaluate(agent, env, copies, 0, 1).steps if isinstance(env, Workers) else 0
        left = _OWN_SHARE * max(self._deadline - time.monotonic() - _DRAWING_SECONDS / 2, 0.01)
        seconds = self._testing_seconds(learning_seconds * copies, env) / copies
        own = math.inf if recipe.test_episodes else seconds
        limits = min(seconds, left), recipe.test_episodes, recipe.info, min(own, left)
        # A whole episode in each copy, if learning took little longer for as many steps.
        whole = (time_limit(env) or 0) * copies
        fits = whole * learning_seconds < 1.5 * min(own, left) * self.agent.steps
        outcome = final_test(agent, env, *limits, least=whole * fits)
        if self.online:
            draw_learning(self.folder / CURVE, self.name, self.checks.rounds, outcome)
        return replace(outcome, steps=outcome.steps + steps)

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None

    def _testing_seconds(self, learning: float, env: AnyEnv) -> float:
        """A share of the learning's time, up to a limit that a slow simulator's episodes raise."""
        agent = self.agent
        length = agent.steps / max(1, agent.rounds[-1].episodes) if agent.rounds else 0
        episodes = max(_WHOLE_EPISODES, self._workers or 1)
        needed = episodes * (time_limit(env) or length) * learning / max(1, agent.steps)
        longest = max(_LONGEST_TEST, needed * self.online)
        return min(max(_TESTING_SHARE * learning, _SHORTEST_TEST), longest)

    def _test_env(self, workers: int | None, scheduler: str | None) -> AnyEnv:
        """Another environment takes the run's wrappers, and none of its other arguments."""
        recipe, source = self.recipe, self.recipe.test_env or self.recipe.env
        assert source is not None
        kept = {k: v for k, v in recipe.env_kwargs.items() if k == WRAPPERS or not recipe.test_env}
        return open_with_workers(source, workers, scheduler, kept | recipe.test_env_kwargs)

    def judge(self) -> Verdict:
        """What the data set says about the saved agent."""
        from sparse_lspi.experiments.report.training import draw_verdict

        data, agent = self.recipe.dataset, self._saved()
        assert data is not None
        verdict = judge(agent, data.transitions, data.observation_space, data.action_space)
        draw_verdict(self.folder / CURVE, self.name, verdict, agent, data.transitions)
        return verdict

    def _saved(self) -> LSPI:
        return LSPI.load(self.folder / AGENT, None, self.recipe.features, self.recipe.evaluator)

    def _keep(self) -> None:
        self._save()
        if self.online:
            from sparse_lspi.experiments.report.training import draw_learning

            draw_learning(self.folder / CURVE, self.name, self.checks.rounds)

    def _save(self) -> None:
        began = time.monotonic()
        if not self.saved:
            if self.folder != self.out and not self._resumed:
                shutil.rmtree(self.folder, ignore_errors=True)
            for name in _FILES:
                for partial in self.folder.glob(f".{name}.*.partial"):
                    partial.unlink()
            write_text(self.folder / RECIPE, self._toml)
        if self.agent.fitted:
            self.agent.save(self.folder / AGENT)
        if self.online:
            self.agent.save_checkpoint(self.folder / CHECKPOINT)
        self.saved, ended = True, time.monotonic()
        self._due = ended + max(_CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * (ended - began))


def learning_curve(agent: LSPI, tested: float, capped: int) -> list[list[float]]:
    """Steps and the greedy policy's return: where a round measured it, and as `tested` at last.

    Episodes that were cut, in a round or as `capped` in the test, do not compare with the others.
    """
    whole = (r for r in agent.rounds if not (math.isnan(r.greedy_return) or r.cut))
    known = {r.steps: r.greedy_return for r in whole} | ({} if capped else {agent.steps: tested})
    return [[steps, value] for steps, value in known.items()]


@contextmanager
def run_folder(out: Path | None, settings: Settings) -> Iterator[Path]:
    """`out`, locked; or else a new folder in `runs`, named after the environment or data set."""
    name = short_name(settings.get("env") or settings.get("data")).rpartition("/")[2]
    stem = re.sub(r"[^\w.-]+", "-", name)
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(locked(out))
        else:
            for number in itertools.count(1):
                with suppress(FileExistsError):
                    stack.enter_context(
                        locked(out := Path("runs", f"{stem}-{number}"), exist_ok=False)
                    )
                    break
        assert out is not None
        yield out


def _working_folder(out: Path, resume: bool, overwrite: bool) -> Path:
    present = {name for name in _FILES if (out / name).exists()}
    if not present & {AGENT, CHECKPOINT} and is_users_own(out / RECIPE):
        raise FileExistsError(f"a run would replace your own {out / RECIPE}; choose another --out")
    if present and overwrite:
        return out / REPLACEMENT
    if present and not (resume and RECIPE in present):
        advice = f"it has no {RECIPE} to resume from, so add" if resume else "add --resume or"
        raise FileExistsError(
            f"{out} already holds a run; {advice} --overwrite, or choose another --out"
        )
    return out


def _continued(given: Settings, recipe: Path) -> Settings:
    """The stored recipe, which what the user gives now may only confirm, or extend."""
    stored, given = read_settings(recipe), absolute(given)
    for key in given.keys() - {"steps", "info", *FOR_TRAIN_ALONE}:
        if given[key] != stored.get(key):
            raise ValueError(
                f"cannot resume with {key} = {given[key]!r}: {recipe} has {stored.get(key)!r}"
            )
    wrappers = [named(one)["kind"] for one in absolute(stored.get("wrappers", []), "wrappers")]
    code = stored | {"wrappers": [kind for kind in wrappers if not harmless(kind)]}
    for key in {"env", "features", "evaluator", "test_env", "wrappers"} - given.keys():
        if any(isinstance(part, str) and needs_import(part) for part in walk(code.get(key))):
            raise ValueError(
                f"the {key} of this run is your own code, which runs only if you name it; "
                f"repeat the first command with --resume, or add --recipe {recipe}"
            )
    return {**stored, **given}


def _restored(recipe: Recipe, folder: Path, env: AnyEnv | None) -> LSPI | None:
    if not (folder / CHECKPOINT).exists():
        if (folder / CURVE).exists():  # It is written last, so the checkpoint has been deleted.
            raise ValueError(f"{folder} has no {CHECKPOINT} to resume from; use --overwrite")
        return None
    assert isinstance(recipe.env, str)
    agent = LSPI.load(folder / CHECKPOINT, env, recipe.features, recipe.evaluator)
    agent.env_source, agent.env_kwargs = recipe.env, recipe.env_kwargs
    return agent
