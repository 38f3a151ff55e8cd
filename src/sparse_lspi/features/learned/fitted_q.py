"""Training twin networks on their own multi-step targets: fitted Q-iteration.

A state is worth the twins' mean value for the action that they prefer together. The best of a
continuum of actions is largely the best of the errors, so for a `Box` some of the twins' standard
deviation is taken off, after Fujimoto, van Hoof & Meger (2018).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.returns import later_errors, value_bounds
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import Sample
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned.inputs import Inputs
from sparse_lspi.features.learned.regression import Regression, changes
from sparse_lspi.networks.network import TWINS, Layers, compiled_outputs

_ROWS_A_STEP = 128
_STEPS_A_SWEEP = 60, 250
"""Between renewals of the targets: the least, which is for small batches, and the most."""
_STEPS_A_PART = 3000
_ROWS_A_PART, _NUMBERS_A_PART = 60_000, 2**25
_STRETCH = 100
_SLOWING = 0.7
_DOUBTS = 0.5, 1.0  # Standard deviations, for a `Box` of up to 3 dimensions and of 6 or more.
_TIE = 1e-5  # Relative, in single precision.


def learned_discount(gamma: float) -> float:
    """Just below 1 in place of 1, at which values grow without end unless episodes terminate."""
    return gamma if gamma < 1 else 0.999


def train(
    layers: Layers,
    predictor: Array,
    inputs: Inputs,
    sample: Sample,
    steps: int,
    trace: float,
    gap: float,
) -> tuple[Layers, Array]:
    """The networks, and their `predictor` of changes, after `steps` more gradient steps."""
    assert sample.whole is not None
    whole, rng, gamma = sample.whole, sample.rng, learned_discount(sample.gamma)
    bounds, regression = value_bounds([whole], gamma), None
    most = min(_ROWS_A_PART, max(1000, _NUMBERS_A_PART // sample.coordinates.width))
    # Online, steps shrink as the budget runs out, so that the last policy is a settled one.
    pace = 1 - _SLOWING * sample.spent
    parts = -(-steps // _STEPS_A_PART)
    for _ in range(parts):
        batch = _stretches(whole, most, rng)
        part = _Part.of(batch, inputs.portable, sample)
        # One-step targets are precise enough, and a second task would crowd out their detail.
        changed = part.changes(len(inputs.numbers) if trace else 0)
        sweeps = max(
            2, round(steps / parts / np.clip(2 * len(batch) / _ROWS_A_STEP, *_STEPS_A_SWEEP))
        )
        for _ in range(sweeps):
            values, ahead, margins = part.assess(layers)
            values, ahead = np.clip(values, *bounds), np.clip(ahead, *bounds) * part.live
            if regression is None:
                # The spread of whole returns, since targets vary too little at the start.
                earned = batch.rewards + gamma * (
                    ahead + later_errors(batch, values, ahead, gamma, 1)
                )
                scale = float(values.mean()), float(earned.std()) or 1.0
                regression = Regression(layers, predictor, changed.shape[1], *scale, pace)
            strayed = not part.ordered and margins < -_TIE * np.abs(values)
            ahead += trace * later_errors(batch, values, ahead, gamma, trace, strayed)
            rows = rng.integers(
                len(batch), size=(-(-steps // parts // sweeps), TWINS, _ROWS_A_STEP)
            )
            targets = batch.rewards + gamma * ahead + gap * margins
            regression.train(part.taken, part.codes, targets, changed, rows)
            layers, predictor = regression.fitted
    return layers, predictor


def _stretches(batch: Transitions, most: int, rng: np.random.Generator) -> Transitions:
    """About `most` rows at most, in runs of successive steps."""
    if len(batch) <= most:
        return batch
    runs = batch.stretches(_STRETCH)
    return batch[(rng.random(runs.max() + 1) < most / len(batch))[runs]]


@dataclass(frozen=True, eq=False)
class _Part:
    """Some transitions as the networks see them.

    `z` holds each state once: the batch's own, and then the next states that begin no row. `onward`
    is each row's next state among them. With a row of `z` for each action, there is no `code`.
    """

    z: Array
    legal: Array | None
    onward: Array
    live: Array
    indices: Array
    code: ActionCode | None
    taken: Array
    codes: Array

    @classmethod
    def of(cls, batch: Transitions, read: Callable[[Array], Array], sample: Sample) -> "_Part":
        assert sample.actions is not None
        code, indices = ActionCode.of(sample.actions), sample.actions.indices(batch.actions)
        n, last = len(batch), (batch.following < 0) & ~batch.terminated
        onward = np.where(last, n + np.cumsum(last) - 1, batch.following)
        x = np.concatenate([batch.observations, batch.successors[last]])
        x = x.reshape(-1, sample.coordinates.size)
        z = np.concatenate([read(x[at : at + 4096]) for at in range(0, len(x), 4096)])
        legal, live = None, ~batch.terminated
        if (ahead := batch.next_action_masks) is not None:
            here = np.ones_like(ahead) if batch.action_masks is None else batch.action_masks
            legal = np.concatenate([here, ahead[last]])
            legal[onward[live]] = ahead[live]
            live = live & (code.ordered | ahead.any(axis=1))
        if rows := sample.coordinates.action_rows:
            taken = z[np.arange(n) * rows + indices]
            return cls(z, legal, onward, live, indices, None, taken, np.ones((n, 1)))
        return cls(z, legal, onward, live, indices, code, z[:n], code.encode(indices))

    @property
    def ordered(self) -> bool:
        return self.code is not None and self.code.ordered

    def changes(self, numbers: int) -> Array:
        """Of the first so many inputs, which are the scaled numbers. None with a row an action."""
        own = slice(numbers if self.code else 0)
        return changes(self.taken[:, own], self.z[self.onward, own], self.live, self.codes.shape[1])

    def assess(self, layers: Layers) -> tuple[Array, Array, Array]:
        """Each row's value, its next state's, and how far its action scores below the best."""
        twins, n = compiled_outputs(self.z, layers), len(self.onward)
        if self.code is None:
            twins = twins.reshape(TWINS, max(n, self.onward.max() + 1), -1)
            mean = twins.mean(axis=0)
            best = (mean if self.legal is None else np.where(self.legal, mean, -np.inf)).argmax(1)
            tops, taken = twins[:, np.arange(len(best)), best], mean[np.arange(n), self.indices]
        else:
            mean = twins.mean(axis=0)
            tops = self.code.value(twins, self.code.best(mean, self.legal))
            taken = np.vecdot(mean[:n], self.codes)
        doubt = np.interp(self.indices[0].size, (3, 6), _DOUBTS) * self.ordered
        values = (tops.mean(axis=0) - float(doubt) * tops.std(axis=0)).astype(float)
        return values[:n], values[self.onward], np.minimum(taken - tops[:, :n].mean(axis=0), 0.0)
