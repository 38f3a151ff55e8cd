"""Collecting and scoring in workers. Each plays a whole stretch without waiting for the others."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from sparse_lspi.data.actions import AnyActions
from sparse_lspi.data.environments import AnyEnv
from sparse_lspi.data.play.collection import Collector, lanes_of
from sparse_lspi.data.play.interface import time_limit
from sparse_lspi.data.play.normalising import (
    frozen_statistics,
    pooled,
    restore_statistics,
    statistics_of,
    unscaled_rewards,
)
from sparse_lspi.data.play.policies import AnyPolicy, remembers
from sparse_lspi.data.play.scores import Episode, Limits, first_episodes
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.processes.isolation import failure_from
from sparse_lspi.processes.workers import Copy, Workers, raise_failure

_states: dict[int, dict[str, Any]] = {}


class _Stretch(NamedTuple):
    """What one worker has played. The `answer` may be a `Failure`, with the steps before it."""

    answer: Any
    batch: Transitions | None
    steps: int
    returns: list[float]
    cuts: int
    longest: int
    statistics: dict[str, Any]


class SharedCollector:
    """Does what a `Collector` does, with each worker carrying on its own episode.

    The stretch of a worker that dies is lost, and all of its steps count as taken.
    """

    lanes = 1

    def __init__(self, env: Workers, actions: AnyActions, seed: int, cap: float = math.inf) -> None:
        self.cap, self.deadline, self.copies = cap, math.inf, env.count
        self.steps = self.cuts = self.longest = 0
        self.returns, self.returned_lanes = list[float](), list[int]()
        self._env, self._actions, self._name = env, actions, uuid4().int
        self._rng, self._batches = np.random.default_rng(seed), list[Transitions]()

    def run(self, policy: AnyPolicy, steps: int) -> None:
        shares = [(steps + k) // self.copies for k in range(self.copies)[::-1]]
        own = sendable(policy), id(getattr(policy, "state", None))
        calls = [partial(_go_on, *own, n) for n in shares if n > 0]
        self._share(calls, shares)

    def whole_episodes(
        self, policy: AnyPolicy, steps: int, most: int, seeds: range | None
    ) -> list[float]:
        """As many workers play as have room for a whole episode."""
        length = time_limit(self._env) or self.longest or min(self.cap, most)
        count = int(np.clip(most // length, 1, self.copies))
        own = partial(Collector.whole_episodes, policy=sendable(policy), most=most // count)
        steps = max(1, steps // count)
        calls = [
            partial(own, steps=steps, seeds=seeds and seeds[k :: self.copies]) for k in range(count)
        ]
        each = self._share(calls, [int(min(max(steps, length), most // count))] * count)
        return [
            total for turn in itertools.zip_longest(*each) for total in turn if total is not None
        ]

    def take(self) -> Transitions | None:
        batches, self._batches = self._batches, []
        return Transitions.concatenate(batches) if batches else None

    def collect(self, policy: AnyPolicy, steps: int) -> Transitions:
        while not self._batches:
            self.run(policy, steps)
        return self.take()  # type: ignore[return-value]

    def lent(self) -> AbstractContextManager[None]:
        """Nobody else can disturb the workers' episodes unnoticed."""
        return nullcontext()

    def _share(
        self, calls: Sequence[Callable[[Collector], Any]], steps: Sequence[int]
    ) -> list[Any]:
        if not calls:
            return []
        seeds = self._rng.integers(2**31, size=(2, len(calls))).tolist()
        common = self._name, self._actions, self.cap, self.deadline - time.monotonic()
        jobs = [
            partial(_play, call, seed, *common) for call, seed in zip(calls, seeds[0], strict=True)
        ]
        results = self._env.each(jobs, seeds[1])
        self.steps += sum(n for n, result in zip(steps, results, strict=False) if result is None)
        played = [result for result in results if isinstance(result, _Stretch)]
        for one in played:
            self._batches += [] if one.batch is None else [one.batch]
            self.returns += one.returns
            self.returned_lanes += [0] * len(one.returns)
            self.steps, self.cuts = self.steps + one.steps, self.cuts + one.cuts
            self.longest = max(self.longest, one.longest)
        if played and played[0].statistics:
            restore_statistics(self._env, pooled([one.statistics for one in played]))
        raise_failure([*results, *(one.answer for one in played)])
        return [one.answer for one in played]


def collector_for(
    env: AnyEnv, actions: AnyActions, seed: int, cap: float = math.inf
) -> Collector | SharedCollector:
    if isinstance(env, Workers):
        return SharedCollector(env, actions, seed, cap)
    return Collector(env, actions, seed, cap)


def shared_episodes(
    env: Workers,
    policy: AnyPolicy,
    actions: AnyActions,
    seeds: Sequence[int],
    limits: Limits,
    names: Sequence[str],
) -> list[Episode]:
    """One episode from each seed. Those of a worker that dies are played again."""
    parts = {k: seeds[k :: env.count] for k in range(min(env.count, len(seeds)))}
    played: dict[int, Episode] = {}
    while parts:
        jobs = [
            partial(_score, sendable(policy), actions, p, limits, names) for p in parts.values()
        ]
        raise_failure(results := env.each(jobs, [part[0] + 1 for part in parts.values()]))
        for k, episodes in zip(list(parts), results, strict=True):
            if episodes is not None:
                played.update(zip(range(k, len(seeds), env.count), episodes, strict=True))
                del parts[k]
    return [played[k] for k in range(len(seeds))]


def sendable(policy: Any) -> Any:
    """An agent without its environment and its data, or any other policy as it is."""
    return getattr(policy, "greedy_policy", policy)


def _go_on(policy: Any, key: int, steps: int, collector: Collector) -> None:
    """A policy's `state`, its memory of the episode, is each worker's own and stays there."""
    state = policy.state if remembers(policy) and hasattr(policy, "state") else {}
    state.update(_states.get(key, {}))
    _states[key] = state
    collector.run(policy, steps)


def _play(
    call: Callable[[Collector], Any],
    seed: int,
    name: int,
    actions: AnyActions,
    cap: float,
    seconds: float,
    copy: Copy,
) -> _Stretch:
    if copy.kept is None or copy.kept[0] != name:
        copy.kept = name, Collector(copy.env, actions, seed)
        _states.clear()
    collector: Collector = copy.kept[1]
    collector.cap, collector.deadline = cap, time.monotonic() + seconds
    steps, ended, cuts = collector.steps, len(collector.returns), collector.cuts
    try:
        answer = call(collector)
    except Exception as error:
        answer = failure_from(error)
    news = collector.steps - steps, collector.returns[ended:], collector.cuts - cuts
    return _Stretch(answer, collector.take(), *news, collector.longest, statistics_of(copy.env))


def _score(
    policy: AnyPolicy,
    actions: AnyActions,
    seeds: Sequence[int],
    limits: Limits,
    names: Sequence[str],
    copy: Copy,
) -> list[Episode]:
    copy.kept, lanes = None, lanes_of(copy.env, actions)
    with frozen_statistics(copy.env), unscaled_rewards(copy.env):
        return [first_episodes(policy, lanes, seed, limits, names)[0] for seed in seeds]
