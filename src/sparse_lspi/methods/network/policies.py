"""The greedy policy while networks are trained: among listed actions, or by a proposing network.

`assess` gives what the twins read for each row and the code that their outputs are multiplied by,
each state's value, and how far each row's action scores below its state's.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from sparse_lspi.arrays import Array
from sparse_lspi.features.base import Sample
from sparse_lspi.features.layouts.action_code import ActionCode
from sparse_lspi.features.learned.joint import JointUnits, decode, doubted, encode
from sparse_lspi.features.learned.units import Networks
from sparse_lspi.methods.network import choices
from sparse_lspi.methods.network.replay import Replay
from sparse_lspi.networks.network import Layers, Trainer, compiled_outputs, find_gradients


class Listing:
    """A state is worth the twins' mean value for the action that they prefer together."""

    amounts = False

    def __init__(self, sample: Sample) -> None:
        assert sample.actions is not None
        self._code, self._rows = ActionCode.of(sample.actions), sample.coordinates.action_rows
        self.gap = choices.GAP if sample.gamma and not self._rows else 0.0

    def assess(self, part: Replay, layers: Layers) -> tuple[Array, Array, Array, Array]:
        z, every = part.z.reshape(len(part.z) * (self._rows or 1), -1), np.arange(len(part))
        scores = compiled_outputs(z, layers).mean(axis=0, dtype=float).reshape(len(part.z), -1)
        if self._rows:
            z, codes = z[every * self._rows + part.indices], np.ones((len(part), 1))
        else:
            z, codes = z[every], self._code.encode(part.indices)
            scores = scores[:, :1] + scores[:, 1:] - scores[:, 1:].mean(axis=1, keepdims=True)
        least = scores.min(axis=1, keepdims=True)
        tops = (scores if part.legal is None else np.where(part.legal, scores, least)).max(axis=1)
        return z, codes, tops, np.minimum(scores[every, part.indices] - tops[every], 0.0)

    def improve(self, twins: Layers, rows: Array) -> None:
        """The policy is the twins' own."""

    def kept(self, networks: Networks, noise: float) -> Networks:
        return replace(networks, gap=self.gap)


class Proposing:
    """A state is worth the value of the proposer's action.

    The proposer's amounts climb the twins' slope. It is also drawn towards each action in the data
    that they value above its own, which moves its categories, and takes it from peak to peak.
    """

    gap = 0.0

    def __init__(self, units: JointUnits, pace: float, held: int, rng: np.random.Generator) -> None:
        self._units, self._rng, self._steps = units, rng, 0
        self._trainer = Trainer(units.proposer, pace * choices.PROPOSER_PACE)
        self._caution = choices.CAUTION / (1 + (held / choices.CAUTIOUS_ROWS) ** 2)
        if units.layers[-1].any() and not units.trace:  # With no later cost, boldness is no trap.
            self._caution = 0.0
        self.amounts = not any(units.levels)

    def assess(self, part: Replay, layers: Layers) -> tuple[Array, Array, Array, Array]:
        code, n = self._units.code, len(part)
        proposed = decode(compiled_outputs(part.z, self._trainer.layers)[0], part.legal, **code)
        codes, taken = encode(proposed, **code), encode(part.indices, **code)
        amounts = codes[:, : len(code["amounts"])]
        amounts += 2 * choices.PROPOSAL_NOISE * self._rng.standard_normal(amounts.shape, np.float32)
        np.clip(amounts, -1, 1, out=amounts)
        z = np.hstack([taken, part.z[:n]])
        tops, own = (
            doubted(compiled_outputs(each, layers)[:, :, 0]).astype(float)
            for each in (np.hstack([codes, part.z]), z)
        )
        self._part, self._taken, self._better = (
            part,
            taken,
            own - tops[:n] > choices.CLEARLY_BETTER * np.std(own - tops[:n]),
        )
        return z, np.ones((n, 1)), tops, np.minimum(own - tops[:n], 0.0)

    def improve(self, twins: Layers, rows: Array) -> None:
        self._steps += 1
        if self._steps % choices.PROPOSER_EVERY == 0:
            z = self._part.z.take(rows, axis=0)
            self._trainer.step(z[None], lambda found: self._slopes(twins, rows, z, found[0])[None])

    def kept(self, networks: Networks, noise: float) -> Networks:
        return replace(self._units, proposer=self._trainer.layers, noise=noise)

    def _slopes(self, twins: Layers, rows: Array, z: Array, found: Array) -> Array:
        code, legal = self._units.code, self._part.legal
        count, starts = len(code["amounts"]), code["starts"]
        amounts = np.tanh(found[:, :count])
        chances = [softmax(part, axis=1) for part in np.split(found, count + starts, axis=1)[1:-1]]
        slopes = np.concatenate([amounts, *chances], axis=1) - self._taken[rows]
        slopes *= np.float32(choices.IMITATION) * self._better[rows, None]
        if count:
            codes = encode(decode(found, None if legal is None else legal[rows], **code), **code)
            first, second = _uphill(twins, np.concatenate([codes, z], axis=1), count)
            uphill = first + second
            doubt = np.sum((first - second) ** 2) / (np.sum(uphill**2) + 1e-20)
            slopes[:, :count] += self._caution * min(float(doubt), 1.0) * found[:, :count]
            slopes[:, :count] -= uphill / (np.abs(uphill).mean() + 1e-12) * (1 - amounts**2)
        return np.asarray((slopes + choices.PROPOSAL_DECAY * found) / len(rows), np.float32)


def _uphill(twins: Layers, z: Array, count: int) -> Array:
    """The slope of each twin's value in its first so many inputs."""
    layers = [*twins[:-1], np.ascontiguousarray(twins[-1][:, :, :1])]
    pull = find_gradients(layers, None, z, np.ones_like)
    return np.asarray(pull @ layers[0][:, :count].mT)
