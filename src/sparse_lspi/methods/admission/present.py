"""Which columns of the observation bear on the task.

A column does if it helps to predict the reward, termination, the agent's Bellman error or the
change of a column that does; or if its own change tells of the action or of such a column. So the
set grows in passes, from nothing.
"""

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.features.placing.scaling import standardised
from sparse_lspi.methods.admission.choices import (
    LEAST_EFFECT,
    MOST_PASSES,
    MOST_SHARE,
    MOST_TARGETS,
    NARROW,
)
from sparse_lspi.methods.admission.weighing import weigh
from sparse_lspi.methods.admission.window import Explainer, Window, mixes, tamed


def bearing(
    window: Window,
    given: Array,
    evaluator: Evaluator,
    rng: np.random.Generator,
    values: tuple[Array, Array] | None = None,
) -> Array:
    """Flags for the window's present columns, where its columns `given` are known anyway.

    `values` holds the agent's Bellman errors and flags for the columns that it reads. The errors
    speak only for the others, since a Q-function that leans on noise has errors that do too.
    """
    width = window.width
    here, found = window.here[:, :width], np.zeros(width, bool)
    live = ~window.batch.terminated
    news = _news(here[live], window.there[live, :width])
    for _ in range(MOST_PASSES):
        known, rest = here[:, found], np.flatnonzero(~found)
        unexplained, contexts = (
            Explainer(window, np.hstack([known, window.here[:, given]]), rng),
            window.contexts(known),
        )
        followed = rng.permutation(np.flatnonzero(found))[:MOST_TARGETS]
        left = unexplained(np.hstack([window.outcomes, window.changes(followed)]))
        # The size of the reward's error shows inputs that matter only together.
        errors = [standardised(left[:, :2])[0], tamed(np.hstack([np.abs(left[:, :1]), left]))]
        if values is not None:
            errors.insert(0, tamed(unexplained(values[0])))
        stacked = np.hstack(errors)
        least = LEAST_EFFECT * (np.arange(stacked.shape[1]) >= stacked.shape[1] - len(followed))
        kept = weigh(evaluator, here[:, rest], contexts, stacked, least).kept
        if values is not None:
            kept[0] &= ~values[1][rest]
        causes = np.hstack([window.actions, mixes(known, MOST_TARGETS)])[live]
        moved = weigh(evaluator, news[:, rest], contexts[live, :1], causes, LEAST_EFFECT).kept
        found[rest] = new = kept.any(axis=0) | moved.any(axis=0)
        if not new.any() or found.all() or (width <= NARROW and found.mean() >= MOST_SHARE):
            return found
    return np.ones(width, bool)  # There is no small set to find.


def _news(here: Array, there: Array) -> Array:
    """The part of each next value that the column's own present value does not predict."""
    if not len(here):
        return there
    return tamed(there - here * (np.vecdot(here.T, there.T) / (np.vecdot(here.T, here.T) + 1e-9)))
