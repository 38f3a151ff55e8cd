"""Whether a policy is better than the one that wrote a log, and than simpler rivals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import Actions
from sparse_lspi.data.factored import FactoredActions
from sparse_lspi.data.play.policies import PolicyLike
from sparse_lspi.data.spaces import Space
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline.choices import CONSTANTS_ROWS, WELL_SUPPORTED
from sparse_lspi.offline.constants import always, best_constant
from sparse_lspi.offline.decisions import Decisions
from sparse_lspi.offline.interval import Interval, Reading
from sparse_lspi.offline.log import Log
from sparse_lspi.offline.value import Appraisal, Appraiser, ValueEstimate, agent_behind
from sparse_lspi.solvers.threads import one_thread

_SAME_AMOUNT = 0.05
"""`Box` actions differ if they are further apart than this share of their range."""


@dataclass(frozen=True)
class BestConstant:
    """The `action` that is best if always taken, its `value`, and the policy's `gain` on it."""

    action: Any
    value: Interval
    gain: Interval


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a log says for and against a policy.

    Attributes:
        logger: The value of the policy that wrote the log.
        policy: The value of the policy that is judged.
        gain: The policy's value less the baseline's or, without one, the logger's. Both come from
            the same episodes, so some of their errors cancel.
        differs: The share of the logged decisions that the policy would make otherwise.
        changes: Counts of those decisions, by the logged action's number and then the policy's.
            None if the actions are amounts, or too many to list.
        constant: The best constant action. None if the log has data for none throughout.
        baseline: The value of the baseline, if one was given.
    """

    logger: Interval
    policy: ValueEstimate
    gain: Interval
    differs: float
    changes: Array | None
    constant: BestConstant | None = None
    baseline: ValueEstimate | None = None

    @property
    def clear(self) -> bool:
        """Whether the whole interval of the gain lies above zero."""
        return self.gain.low > 0

    def __str__(self) -> str:
        lines = [f"The logger's value is {self.logger}."]
        for name, estimate in (("baseline", self.baseline), ("policy", self.policy)):
            if estimate is not None:
                lines.append(f"The {name}'s value is {estimate}.")
                if (share := estimate.supported) < WELL_SUPPORTED:
                    lines.append(
                        f"The log has data for only {share:.0%} of the {name}'s decisions."
                    )
        lines.append(f"It differs from the log in {self.differs:.1%} of the decisions.")
        if self.constant is not None:
            lines.append(_beside_constant(self.constant))
        over = "" if self.baseline is None else " over the baseline"
        if self.clear:
            finding = f"The gain{over} is clear"
        elif self.gain.high < 0:
            finding = f"The policy is clearly worse{over.replace('over', 'than')}"
        else:
            finding = f"The log shows no clear gain{over}"
        return "\n".join([*lines, f"{finding}: {self.gain}. The brackets hold 95% intervals."])


def judge(
    policy: PolicyLike,
    batch: Transitions,
    observation_space: Space,
    action_space: Space,
    *,
    baseline: PolicyLike | None = None,
    **settings: Any,
) -> Verdict:
    """Compare a policy with the logger of a batch, and with the best constant action.

    `policy`, `batch`, `observation_space`, `action_space` and the `settings` are as for
    `estimate_value`, but an agent's `gamma` is its own by default. A `baseline` is another policy,
    such as the rule in use today. The gain is then measured against it, in place of the logger.

    >>> from gymnasium.spaces import Discrete
    >>> log = Transitions([0] * 100, [0, 1] * 50, [1.0, 3.0] * 50, None, [True] * 100)
    >>> verdict = judge(lambda state: 1, log, Discrete(1), Discrete(2))
    >>> round(verdict.gain.value, 6), verdict.differs, verdict.clear
    (1.0, 0.5, True)
    """
    if agent := agent_behind(policy):
        settings.setdefault("gamma", agent.problem.gamma)
    appraiser = Appraiser(batch, observation_space, action_space, like=policy, **settings)
    own, log = appraiser.appraise(policy), appraiser.log
    differs, changes = _differences(appraiser.problem, log, own.decisions)
    with one_thread():
        logger, constant = appraiser.estimator.logger, _best_constant(appraiser, own)
    rival = None if baseline is None else appraiser.appraise(baseline)
    if rival is None:
        gain = _gain(own, logger, log, same=not differs)
    else:
        gain = _gain(own, rival.reading, log, own.decisions.are(rival.decisions))
    about = differs, changes, constant, rival.estimate if rival else None
    return Verdict(logger.interval(log.least, log.most), own.estimate, gain, *about)


def _gain(own: Appraisal, other: Reading, log: Log, same: bool) -> Interval:
    """Two policies that decide the `same` throughout the log differ by nothing that it can show."""
    if same:
        return Interval(0.0, 0.0, 0.0)
    span, value = log.most - log.least, float(np.clip(other.value, log.least, log.most))
    gain = own.reading.minus(other)
    return replace(gain, value=own.estimate.value - value).interval(-span, span)


def _best_constant(appraiser: Appraiser, own: Appraisal) -> BestConstant | None:
    estimator, log = appraiser.estimator, appraiser.log
    found = best_constant(estimator if log.is_short else estimator.on_sample(CONSTANTS_ROWS))
    if found is None:
        return None
    action, reading = found
    same = own.decisions.are(always(estimator, action))
    value = Interval(**own.estimate.as_dict()) if same else reading.interval(log.least, log.most)
    shown = appraiser.problem.actions.form.plain(action)
    return BestConstant(shown, value, _gain(own, reading, log, same))


def _beside_constant(constant: BestConstant) -> str:
    action, gain = constant.action, constant.gain
    if not gain.low and not gain.high:
        return f"It always takes {action!r}, which is the best constant action."
    finding = "beats" if gain.low > 0 else "loses to" if gain.high < 0 else "is not shown to beat"
    return f"It {finding} {action!r}, the best constant action that the log can value: {gain}."


def _differences(problem: Problem, log: Log, decisions: Decisions) -> tuple[float, Array | None]:
    logged = decisions.states < len(log.batch)
    pair = log.batch.actions[decisions.states[logged]], decisions.actions[logged]
    actions, space, chances = problem.actions, problem.action_space, decisions.chances[logged]
    if isinstance(actions, Actions) and not actions.form.has_amounts:
        changes = np.zeros((actions.size, actions.size))
        np.add.at(changes, tuple(map(actions.indices, pair)), chances)
        return float(1 - changes.trace() / changes.sum()), changes
    theirs, own = (rows.reshape(len(rows), -1).astype(float) for rows in pair)
    parts = FactoredActions(space)
    allowed = _SAME_AMOUNT * (parts.high - parts.low) * parts.ordered
    return float(chances @ (np.abs(theirs - own) > allowed).any(axis=1) / len(log.batch)), None
