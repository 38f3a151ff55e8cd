"""Playing whole episodes for what they score, and keeping none of their steps."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparse_lspi.data.play.lanes import Lanes, Step
from sparse_lspi.data.play.policies import AnyPolicy, remembers

SUCCESS = "is_success"
SUMMARIES = "mean", "sum", "max", "last"
_STEPS_AT_ONCE = 200


class Episode(NamedTuple):
    """`success` is NaN if the last info does not say. `info` has `SUMMARIES` for each name."""

    total: float
    length: int
    capped: bool
    terminated: bool
    success: float
    info: list[Any]


@dataclass(frozen=True)
class Limits:
    """An episode is cut at `cap` steps, or once the lanes together have taken `steps`."""

    cap: int
    steps: float = math.inf


def first_episodes(
    policy: AnyPolicy,
    lanes: Lanes,
    seed: int,
    limits: Limits,
    names: Sequence[str] = (),
    going_on: Callable[[float], bool] = lambda done: True,
) -> list[Episode]:
    """One episode in each lane: taking more would favour the short ones.

    The numbers with these `names` in the infos are summed up. `going_on` is asked from time to
    time, with the share of the work that is done.
    """
    lanes.restart(seed)
    began, end, count, cap = lanes.clock, lanes.steps + limits.steps, lanes.count, limits.cap
    numbers, results, tally = list(range(count)), dict[int, Episode](), _Tally(lanes, names)

    def keep(ended: Sequence[int], totals: Sequence[float], capped: bool) -> None:
        terminated, success = np.ravel(tally.last[4]), [math.nan] * lanes.count
        with suppress(ValueError):  # The key may mean something else here.
            success = np.ravel(lanes.numbers(SUCCESS)).tolist()
        for lane, total in zip(ended, totals, strict=True):
            if numbers[lane] not in results:
                outcome = bool(terminated[lane]), float(success[lane]), tally.of(lane)
                results[numbers[lane]] = Episode(total, lanes.clock - began, capped, *outcome)

    while True:
        steps = min(min(began + cap - lanes.clock, _STEPS_AT_ONCE) * lanes.count, end - lanes.steps)
        before = len(lanes.returns)
        lanes.run(policy, max(steps, lanes.count), 1, tally.note)
        if ended := lanes.returned_lanes[before:]:
            keep(ended, lanes.returns[before:], False)
        if len(results) == count:
            break
        done = (lanes.clock - began) / cap
        if done >= 1 or lanes.steps >= end or not going_on(max(done, len(results) / count)):
            keep(range(lanes.count), np.ravel(lanes.totals).tolist(), True)
            break
        if ended and not (names or remembers(policy)) and lanes.retire(ended):
            numbers = [number for number in numbers if number not in results]
    return [results[number] for number in range(count)]


class _Tally:
    """Keeps the `last` step, and sums up named numbers over the steps whose infos hold them."""

    last: Step

    def __init__(self, lanes: Lanes, names: Sequence[str]) -> None:
        self._lanes, self._names = lanes, names
        if names:
            self._counts, self._sums = np.zeros((2, len(names), lanes.count))
            self._most, self._latest = np.full((2, len(names), lanes.count), np.nan)

    def note(self, step: Step) -> None:
        self.last = step
        if self._names:
            values = np.reshape(
                [self._lanes.numbers(name) for name in self._names], self._sums.shape
            )
            given = ~np.isnan(values)
            self._counts += given
            self._sums[given] += values[given]
            self._most, self._latest[given] = np.fmax(self._most, values), values[given]

    def of(self, lane: int) -> list[Any]:
        if not self._names:
            return []
        counts, sums = self._counts[:, lane], self._sums[:, lane]
        means = np.where(counts, sums, np.nan) / np.maximum(counts, 1)
        return list(np.column_stack([means, sums, self._most[:, lane], self._latest[:, lane]]))
