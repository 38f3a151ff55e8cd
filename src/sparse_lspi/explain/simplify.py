"""The search for the shortest formula that does about as well as an agent.

Each round fits formulas of every length to the agent's decisions, and tries them from the shortest
up. The states that the best failures meet join the data, with the agent's decisions there, so the
next round learns to recover from its own mistakes (DAgger: Ross, Gordon & Bagnell 2011).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.lspi import LSPI
from sparse_lspi.data.environments import EnvSource
from sparse_lspi.data.logs import Dataset
from sparse_lspi.data.play.interface import open_env
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.explain.candidates import INPUTS, PRODUCTS, THRESHOLDS, candidate_terms
from sparse_lspi.explain.examples import examples_of, needed_actions
from sparse_lspi.explain.formula import formula_agent, formula_text, without_dead_branches
from sparse_lspi.explain.scoring import Assessment, OffPolicy, Play
from sparse_lspi.explain.sparse_fit import fits_by_count
from sparse_lspi.limits import as_count, as_seed, require_below_one
from sparse_lspi.offline.interval import Interval
from sparse_lspi.solvers.threads import one_thread

TOLERANCE, MOST_TERMS = 0.03, 100
_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30)
_PATIENCE = 8  # Rounds that may fail to shorten a formula that is good enough.
_FIRST_STATES, _NEW_STATES, _FITTED_STATES = 2000, 400, 4000
_NEGLIGIBLE = 0.002  # An input's importance, as a share of the greatest.


class _Style(NamedTuple):
    """Rounds differ in these, since no one choice suits every task."""

    richness: int
    stress: float  # A mistake weighs its cost to this power.
    spared: float  # What leaving actions out may cost: see `needed_actions`.


_PLAINEST = _Style(INPUTS, 1.0, 0.02)
_STYLES = [
    _Style(richness, stress, spared)
    for stress, spared in ((1.0, 0.02), (0.5, 0.1), (1.0, 0.1), (0.5, 0.0))
    for richness in (PRODUCTS, THRESHOLDS)
]


@dataclass(frozen=True, eq=False)
class Simplified:
    """What `simplify` found. Printing it gives the formula and what it is worth.

    Attributes:
        agent: The formula as an ordinary agent, whose `selected_features()` are its terms.
        curve: For each number of terms that was tried, the score of the best formula.
        original: The score of the agent that was simplified.
        as_good: Whether the formula is within the tolerance of that agent.
        steps: The environment steps that the search and the scores took.
        cut_at: The length at which some episodes were cut, or 0.
        off_policy: Whether the scores are discounted values estimated from a log. If not, they are
            mean returns on episodes that the search did not play.
    """

    agent: LSPI
    curve: dict[int, Interval]
    original: Interval
    as_good: bool
    steps: int
    cut_at: int
    off_policy: bool

    @property
    def formula(self) -> str:
        return formula_text(self.agent) or ""

    @property
    def terms(self) -> int:
        """How many weights the formula has, constants included."""
        return len(self.agent.selected_features())

    @property
    def score(self) -> Interval:
        return self.curve[self.terms]

    @property
    def measure(self) -> str:
        return "estimated value" if self.off_policy else "mean return"

    def __str__(self) -> str:
        return f"{self.formula}\n\n{self.verdict}"

    @property
    def verdict(self) -> str:
        """What the formula is worth beside the agent, in words."""
        lines = [
            f"With {self.terms} term{'s' * (self.terms != 1)} its {self.measure} is {self.score}.",
            f"The agent's is {self.original}. The brackets hold 95% intervals.",
        ]
        if not self.as_good:
            loss = self.original.value - self.score.value
            cost = f"This one loses about {loss:.3g}" if loss > 0 else "The evidence is too weak"
            lines.append(f"No formula that was tried proved as good as the agent. {cost}.")
        if self.cut_at:
            lines.append(
                f"Some episodes were cut at {self.cut_at:,} steps; longer play is untested."
            )
        return "\n".join(lines)


def simplify(
    agent: LSPI,
    env: EnvSource | None = None,
    *,
    data: Transitions | Dataset | None = None,
    terms: int | None = None,
    tolerance: float = TOLERANCE,
    steps: int | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    callback: Callable[[int, int], Any] | None = None,
) -> Simplified:
    """Find the shortest formula in the inputs that does about as well as `agent`.

    Args:
        agent: A trained agent.
        env: Where formulas are played, which may be `Workers`. By default, the agent's own.
        data: A log. Formulas are then judged by their off-policy value, and nothing is played. An
            agent with no environment uses the log that it was fitted on, if it still holds it.
        terms: The number of terms wanted; fewer if only a shorter formula is good enough. By
            default, the fewest up to 30 that are.
        tolerance: What a formula may lose, as a share of the agent's lead over random play or, on
            a log, over the logger.
        steps: The search ends once it has taken this many steps, but not before its first round
            is done. The final scores take more. By default 400,000 or, if those would take over
            ten minutes, what fits in five, with the first round shortened too.
        max_steps: Cut episodes here. By default, at the environment's limit, or else at 1,000
            steps unless the agent's own episodes were longer.
        seed: Fixes the result.
        callback: Called before each formula is assessed, with its terms and the steps so far.

    >>> agent = LSPI("sparse_lspi/ChainWalk4-v0", gamma=0.9, seed=0).learn(2000)
    >>> print(simplify(agent, steps=20_000, seed=0).formula)
    action = 1 if ...x <... else 0
    """
    if terms is not None and as_count(terms, "terms") > MOST_TERMS:
        raise ValueError(f"a formula has at most {MOST_TERMS} terms, not {terms:,}")
    require_below_one(tolerance=tolerance)
    seed = as_seed(seed)
    if env is not None and data is not None:
        raise ValueError("formulas are judged in an environment or on a log; give only one")
    data = data.transitions if isinstance(data, Dataset) else data
    search = _Search(agent, np.random.default_rng(seed))
    if data is None and env is None and not agent.has_env:
        data = agent.batch
        if data is None:
            raise ValueError("formulas need a judge: give an environment as env, or a log as data")
    scorer: Play | OffPolicy
    if data is None:
        opened = agent.env if env is None else open_env(env)
        scorer = Play(
            agent,
            opened,
            tolerance,
            steps if steps is None else as_count(steps, "steps"),
            max_steps,
            seed,
        )
    else:
        scorer = OffPolicy(agent, data, tolerance, seed)
    with one_thread():
        chosen = search.run(scorer, terms, callback)
        curve = {
            count: scorer.score(formula, count == chosen)
            for count, (formula, result) in sorted(search.best.items())
            if count == chosen or np.isfinite(result.lead)
        }
        original = scorer.score(agent, True)
    formula, result = search.best[chosen]
    confirmed = curve[chosen].high >= original.low - scorer.margin
    used = scorer.steps, scorer.cut_at, data is not None
    return Simplified(formula, curve, original, result.passed and confirmed, *used)


class _Search:
    """Keeps the `best` formula of each length, with its assessment."""

    def __init__(self, agent: LSPI, rng: np.random.Generator) -> None:
        self._agent, self._rng, self._typical = agent, rng, agent.typical_states()
        shares, inputs = agent.input_importance(), agent.seen.coordinates.inputs
        least = _NEGLIGIBLE * max(shares.values())
        self._columns = [j for name in shares if shares[name] >= least for j in inputs[name]]
        self._tried: set[str | None] = set()
        self.best: dict[int, tuple[LSPI, Assessment]] = {}

    def run(
        self, scorer: Play | OffPolicy, wanted: int | None, callback: Callable[..., Any] | None
    ) -> int:
        """Search, and return the length of the formula to keep."""
        counts = [k for k in _COUNTS if k < wanted] + [wanted] if wanted else list(_COUNTS)
        pool, since = [scorer.states(self._agent, _FIRST_STATES, self._rng)], 0
        styles = itertools.chain([_PLAINEST], itertools.cycle(_STYLES))
        for style in itertools.islice(styles, scorer.rounds):
            formulas = self._fitted(States.joined(pool), counts, style)
            failures, since = [], since + 1
            for count, formula in formulas.items():
                first = style is _PLAINEST and not scorer.hurried
                affordable = scorer.can_go_on or first or count == max(formulas)
                if (text := formula_text(formula)) in self._tried or not affordable:
                    continue
                self._tried.add(text)
                if callback is not None:
                    callback(count, scorer.steps)
                result = scorer.assess(formula)
                if count not in self.best or result > self.best[count][1]:
                    self.best[count] = formula, result
                if not result.passed:
                    failures.append((result, formula))
                elif not wanted:
                    counts, since = [k for k in counts if k < count], 0
                    break
            counts = [wanted] if wanted else counts
            passed = [k for k, (_, result) in self.best.items() if result.passed]
            enough = wanted in passed if wanted else passed and since >= _PATIENCE
            if enough or not counts or not scorer.can_go_on:
                break
            failures.sort(key=lambda failure: failure[0], reverse=True)
            pool += [scorer.states(formula, _NEW_STATES, self._rng) for _, formula in failures[:2]]
        if wanted or passed:
            return max(passed or self.best) if wanted else min(passed)
        top = max(result.lead for _, result in self.best.values())
        return min(
            k for k, (_, result) in self.best.items() if result.lead >= top - scorer.margin / 3
        )

    def _fitted(self, states: States, counts: list[int], style: _Style) -> dict[int, LSPI]:
        """A formula for each of these lengths, or the longest below it that there is."""
        agent, rng, coordinates = self._agent, self._rng, self._agent.seen.coordinates
        states = states.some(_FITTED_STATES, rng)
        rows = states.observations.reshape(-1, coordinates.size).astype(float)
        if coordinates.action_rows and states.masks is not None:
            rows = rows[states.masks.ravel()]
        terms, prices = candidate_terms(rows, coordinates, self._columns, style.richness)
        needed = needed_actions(agent.greedy_policy, states, style.spared)
        examples = examples_of(agent.greedy_policy, states, terms, needed, style.stress, rng)
        if examples is None:
            raise ValueError("the agent never prefers one action to another, so it has no formula")
        values, scales = examples.values, examples.values.std(axis=0)
        scales = np.where(scales > 1e-12 * np.abs(examples.values).max(axis=0), scales, np.inf)
        scales[0] = 1.0
        fits = fits_by_count(replace(examples, values=examples.values / scales), prices, counts[-1])
        lengths = {max((k for k in fits if k <= count), default=min(fits)) for count in counts}
        lively = (
            without_dead_branches(fits[k] / scales[:, None], needed, values, states.masks)
            for k in sorted(lengths)
        )
        formulas = [formula_agent(agent, terms, *each, self._typical) for each in lively]
        # A fit may hold weights of exactly 0, which are no terms.
        return {len(formula.selected_features()): formula for formula in formulas}
