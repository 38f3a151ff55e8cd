"""Families of simulated logs for testing verdicts. Each seed draws a new problem from its family.

A state is a row of standard normal numbers, which a table shows as they are, skewed, or as labels.
The reward depends on the state through smooth terms, an interaction and a jump. With an `effect`,
the action changes the reward and, in episodes, the next state. Without one it changes nothing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, softmax

EFFECTS = 0.0, 0.15, 0.6
LEVELS = 6


@dataclass(frozen=True)
class Family:
    """`inputs` has a letter for each: a (n)umber, a (s)kewed number or a (l)abel.

    No `actions` means an amount. An episode has a fixed horizon of `steps` if γ is 1, and is
    otherwise cut there, unless it has ended with chance `ending` a step.
    """

    tuned: bool
    inputs: str
    actions: int
    logger: str
    tails: str
    rows: tuple[int, int]
    steps: int = 1
    gamma: float = 1.0
    ending: float = 0.0
    random: float = 0.0
    propensities: bool = False


SMALL, MEDIUM, LARGE = (300, 5000), (1000, 12_000), (30_000, 100_000)
FAMILIES = {
    "trial": Family(True, "nnnnn", 2, "uniform", "normal", SMALL),
    "confounded": Family(True, "nnsl", 3, "soft", "skewed", SMALL),
    "threshold": Family(True, "nnn", 2, "threshold", "normal", MEDIUM),
    "threshold, 10% random": Family(True, "nsl", 3, "threshold", "heavy", MEDIUM, random=0.1),
    "twelve actions": Family(True, "nnl", 12, "uniform", "binary", MEDIUM),
    "large, skewed": Family(True, "nsl", 2, "soft", "skewed", LARGE),
    "three stages": Family(True, "nnn", 2, "soft", "normal", MEDIUM, 3),
    "eight stages": Family(True, "nn", 3, "uniform", "heavy", MEDIUM, 8),
    "long": Family(True, "nnl", 2, "threshold", "normal", MEDIUM, 30, 0.9, random=0.3),
    "long, table": Family(True, "l", 4, "soft", "binary", MEDIUM, 40, 0.9),
    "labels": Family(False, "ll", 5, "uniform", "binary", SMALL),
    "logged propensities": Family(False, "nnll", 4, "soft", "heavy", SMALL, propensities=True),
    "slanted rule": Family(False, "nnnn", 3, "slanted", "normal", MEDIUM),
    "slanted, 5% random": Family(False, "ssn", 2, "slanted", "binary", MEDIUM, random=0.05),
    "thirty inputs": Family(False, "n" * 30, 2, "soft", "skewed", SMALL),
    "amounts": Family(False, "nn", 0, "soft", "normal", SMALL),
    "large, rare": Family(False, "nnll", 3, "uniform", "rare", LARGE),
    "two stages": Family(False, "nsl", 3, "soft", "binary", MEDIUM, 2, propensities=True),
    "four stages": Family(False, "ll", 4, "uniform", "normal", MEDIUM, 4),
    "long, ending": Family(False, "nnn", 3, "soft", "heavy", MEDIUM, 60, 0.95, ending=0.05),
}


class World:
    """One problem of a family."""

    def __init__(self, family, seed):
        self.family, self.rng = family, np.random.default_rng(seed)
        self.effect, d = EFFECTS[seed % len(EFFECTS)], len(family.inputs)
        self.rows = round(np.exp(self.rng.uniform(*np.log(family.rows))))
        count = family.actions or 2
        self._slopes = self.rng.normal(0, 0.5, d) * (np.arange(d) < 5)
        self._lifts, self._tastes = self.rng.normal(size=(2, 4, count))
        self._pushes = self.rng.normal(0, 0.7, count)
        self._labels = self.rng.permutation(list("abcdefghij"[:LEVELS]))
        self._is_label = np.array([kind == "l" for kind in family.inputs])

    def columns(self, z, step):
        shown = {"n": lambda v: v, "s": np.exp, "l": lambda v: self._labels[_level(v)]}
        table = {f"x{j}": shown[kind](z[:, j]) for j, kind in enumerate(self.family.inputs)}
        return table | {"step": np.full(len(z), step)}

    def log(self):
        family, parts = self.family, []
        length = min(family.steps, 1 / family.ending if family.ending else np.inf)
        episodes = np.arange(round(self.rows / length))
        z = self._start(len(episodes), self.rng)
        for step in range(family.steps):
            action, chance = self.logger(z, self.rng)
            mean, after = self._step(z, action, self.rng)
            ended = self.rng.random(len(z)) < family.ending
            ended |= family.gamma == 1 and step == family.steps - 1
            part = {"episode": episodes, "action": action, "reward": self._noisy(mean)}
            part |= {"terminated": ended} | ({"propensity": chance} if family.propensities else {})
            parts.append(pd.DataFrame(part | self.columns(z, step)))
            z, episodes = after[~ended], episodes[~ended]
        return pd.concat(parts, ignore_index=True)

    def truth(self, policy=None):
        """The value of a function of a table's columns, or of the logger, on common episodes."""
        family, total = self.family, 0.0
        rng, choosing = np.random.default_rng(2**31), np.random.default_rng(2**32)
        discount = family.gamma * (1 - family.ending)
        steps = family.steps if discount == 1 else round(np.log(2e-3) / np.log(discount))
        z = self._start(max(2000, max(40_000, 2 * self.rows) // steps), rng)
        z = self._snapped(np.vstack([z, -z]))
        for step in range(steps):
            action = policy(self.columns(z, step)) if policy else self.logger(z, choosing)[0]
            mean, z = self._step(z, np.asarray(action), rng)
            total += discount**step * mean.mean()
        return total

    def logger(self, z, rng):
        """Its actions, and their probabilities."""
        family, n = self.family, len(z)
        if not family.actions:
            return np.clip(rng.normal(0.5 + 0.1 * z[:, 0], 0.2), 0, 1), None
        if family.logger in ("threshold", "slanted"):
            cuts = np.linspace(0.3, -0.8, family.actions - 1)
            chances = np.eye(family.actions)[(self._score(z)[:, None] > cuts).sum(axis=1)]
        else:
            chances = softmax(0.5 * (family.logger == "soft") * _terms(z) @ self._tastes, axis=1)
        chances = (1 - family.random) * chances + family.random / family.actions
        action = (chances.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
        return action, chances[np.arange(n), action]

    def _score(self, z):
        """What a logger's rule looks at. The reward jumps where the rule does."""
        return (z[:, 0] + z[:, 1]) / 1.4 if self.family.logger == "slanted" else z[:, 0]

    def _start(self, n, rng):
        return self._snapped(rng.normal(size=(n, len(self.family.inputs))))

    def _snapped(self, z):
        z[:, self._is_label] = ndtri((_level(z[:, self._is_label]) + 0.5) / LEVELS)
        return z

    def _step(self, z, action, rng):
        """The mean reward, and the next state."""
        base = z @ self._slopes + 0.4 * z[:, 0] * z[:, -1] + 0.8 * (self._score(z) > 0.3)
        lifts = _terms(z) @ self._lifts / 2
        if self.family.actions:
            action = action.astype(int)
            lift, push = lifts[np.arange(len(z)), action], self._pushes[action]
        else:
            lift, push = -8 * (action - expit(lifts[:, 0])) ** 2, 0.0
        mean = base + self.effect * lift
        if self.family.tails in ("binary", "rare"):
            mean = expit(mean - (4 if self.family.tails == "rare" else 1))
        if self.family.steps == 1:
            return mean, z
        after = 0.7 * z + rng.normal(0, 0.7, z.shape)
        after[:, 0] += self.effect * push
        return mean, self._snapped(after)

    def _noisy(self, mean):
        n, tails = len(mean), self.family.tails
        if tails in ("binary", "rare"):
            return 1.0 * (self.rng.random(n) < mean)
        if tails == "skewed":
            return mean + (self.rng.lognormal(0, 1, n) - np.exp(0.5)) / 2
        return mean + (self.rng.standard_t(3, n) if tails == "heavy" else self.rng.normal(size=n))


def _level(z):
    return np.minimum(ndtr(z) * LEVELS, LEVELS - 1).astype(int)


def _terms(z):
    second = z[:, 1 % z.shape[1]]
    return np.column_stack([np.ones(len(z)), z[:, 0], np.sin(1.5 * second), z[:, -1] > 0])
