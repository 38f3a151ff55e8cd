"""What a policy does in some states: one action in each, or a chance of every action."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.play.policies import FunctionPolicy, Policy, act_on_rows
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.log import Log

_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Decisions:
    """In the state numbered `states[i]`, the policy takes `actions[i]` with chance `chances[i]`."""

    states: Array
    actions: Array
    chances: Array

    @classmethod
    def certain(cls, actions: Array) -> "Decisions":
        return cls(np.arange(len(actions)), actions, np.ones(len(actions)))

    @classmethod
    def joined(cls, parts: Iterable[tuple[Array, "Decisions"]]) -> "Decisions":
        """From decisions in some of the states each, with those states' numbers."""
        columns = [(states[part.states], part.actions, part.chances) for states, part in parts]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def are(self, other: "Decisions") -> bool:
        """Whether these are the same decisions."""
        return all(
            np.array_equal(np.ravel(own), np.ravel(theirs))
            for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    def agree_with(self, log: Log) -> Array:
        """Whether each decision is the one that the log made in its state."""
        logged = log.batch.actions[log.origins[self.states]].reshape(len(self.states), -1)
        same = (logged == self.actions.reshape(logged.shape)).all(axis=1)
        return np.asarray(same & (self.states < len(log.batch)))


def ask(policy: Policy, problem: Problem, observations: Array, masks: Array | None) -> Decisions:
    """Ask once in each state. An answer is an action, or the probabilities of the listed actions.

    Probabilities come in the actions' order, or as a dict from an action to its probability.
    """
    actions = problem.actions
    if not (isinstance(actions, Actions) and isinstance(actions.space, Discrete)):
        answers = act_on_rows(policy, problem.coordinates, actions.form, observations, masks)
        listed = isinstance(actions, Actions) and answers.shape[1:] == (actions.size,)
        if not listed or answers[0].size == np.prod(actions.space.shape or ()):
            return Decisions.certain(answers)
    elif isinstance(policy, FunctionPolicy):  # Its answers may be of both kinds.
        rows = observations.reshape(len(observations), -1)
        answers = _stacked([policy.act(problem.coordinates.unflatten(x)) for x in rows], actions)
    else:
        answers = act_on_rows(policy, problem.coordinates, actions.form, observations, masks)
        answers = _stacked(answers.tolist(), actions) if answers.dtype == object else answers
    assert isinstance(actions, Actions)
    if answers.size == len(answers) and (answers.ndim == 1 or actions.size > 1):
        return Decisions.certain(actions.actions(_numbers(answers.ravel(), actions)))
    chances = _checked(answers, actions)
    states, numbers = np.nonzero(chances)
    return Decisions(states, actions.actions(numbers), chances[states, numbers])


def _stacked(answers: list[Any], actions: Actions) -> Array:
    spread = [hasattr(a, "keys") or (not isinstance(a, str) and np.size(a) > 1) for a in answers]
    if not any(spread):
        return np.array([np.asarray(answer).item() for answer in answers], dtype=object)
    chances = np.zeros((len(answers), actions.size))
    for row, (answer, is_spread) in enumerate(zip(answers, spread, strict=True)):
        if not is_spread:
            answer = {np.asarray(answer).item(): 1.0}
        if hasattr(answer, "keys"):
            keys = list(answer.keys())
            chances[row, _numbers(np.array(keys, dtype=object), actions)] = [
                answer[k] for k in keys
            ]
        elif np.size(answer) == actions.size:
            chances[row] = np.ravel(answer)
        else:
            raise _not_chances(answer, actions)
    return chances


def _numbers(answers: Array, actions: Actions) -> Array:
    known = {action: number for number, action in enumerate(actions.table.tolist())}
    try:
        return np.array([known[answer] for answer in answers.tolist()], dtype=np.intp)
    except KeyError as error:
        raise ValueError(f"the policy returned {error}, which is not in {actions.space}") from None


def _checked(chances: Array, actions: Actions) -> Array:
    if chances.shape[1:] != (actions.size,):
        raise _not_chances(chances[0], actions)
    totals = chances.sum(axis=1, keepdims=True)
    right = (chances >= 0).all(axis=1) & (np.abs(totals[:, 0] - 1) <= _TOLERANCE)
    if not right.all():
        raise _not_chances(chances[right.argmin()], actions)
    return np.asarray(chances / totals)


def _not_chances(answer: Any, actions: Actions) -> ValueError:
    return ValueError(
        f"the policy returned {answer}, which is neither an action of {actions.space} nor "
        f"{actions.size} probabilities that add up to 1"
    )
