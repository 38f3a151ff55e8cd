"""Transitions as the networks see them, to be drawn from in runs of successive steps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.episodes import link
from sparse_lspi.data.pieces import in_pieces
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import Sample
from sparse_lspi.methods.network.choices import STRETCH

_MOST_NUMBERS = 2**26


@dataclass(frozen=True, eq=False)
class Replay:
    """`z` and `legal` hold the rows' states, and then the next states that begin no row.

    `onward` is each row's next state among them, which counts only where the row is `live`.
    `following` is the next row of the episode or −1, and `order` lists the rows by episode.
    """

    z: Array
    legal: Array | None
    onward: Array
    live: Array
    following: Array
    order: Array
    indices: Array
    rewards: Array

    def __len__(self) -> int:
        return len(self.rewards)

    @classmethod
    def of(cls, sample: Sample, read: Callable[[Array], Array]) -> "Replay":
        """All the sample's batches or, if those are too large, a random part of them."""
        actions, size = sample.actions, sample.coordinates.size
        assert actions is not None

        def inputs(x: Array) -> Array:
            return read(x.reshape(-1, size)).reshape(len(x), -1)

        width = inputs(sample.batches[0].observations[:1]).size
        share = _MOST_NUMBERS / (width * sum(map(len, sample.batches)))
        parts = [part for b in sample.batches if len(part := _some(b, share, sample.rng))]

        def joined(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        live, n = ~joined("terminated"), sum(map(len, parts))
        links = link(joined("episode_ids"), joined("episode_steps"), ~live | joined("truncated"))
        last = (links.following < 0) & live
        onward = np.where(last, n + last.cumsum() - 1, links.following)
        lasts = np.split(last, np.cumsum([len(part) for part in parts])[:-1])
        states = [part.observations for part in parts]
        states += [p.successors[rows] for p, rows in zip(parts, lasts, strict=True) if rows.any()]
        legal = None
        if any(part.next_action_masks is not None for part in parts):
            here, ahead = (_masks(parts, name) for name in ("action_masks", "next_action_masks"))
            legal = np.concatenate([here, ahead[last]])
            legal[onward[live]] = ahead[live]
            live &= ahead.any(axis=1) | (ahead.dtype != bool)
        z = np.concatenate([in_pieces(inputs, x) for x in states])
        indices, rewards = actions.indices(joined("actions")), joined("rewards")
        return cls(z, legal, onward, live, links.following, links.order, indices, rewards)

    def draw(self, count: int, rng: np.random.Generator) -> "Replay":
        """About `count` of the rows."""
        if count >= len(self):
            return self
        runs = (np.arange(len(self)) + rng.integers(STRETCH)) // STRETCH
        rows = self.order[(rng.permutation(runs[-1] + 1) < count / STRETCH)[runs]]
        n = len(rows)
        last = np.append(self.following[rows[:-1]] != rows[1:], True)
        following = np.where(last, -1, np.arange(1, n + 1))
        states = np.concatenate([rows, self.onward[rows[last]]])
        return Replay(
            self.z[states],
            None if self.legal is None else self.legal[states],
            np.where(last, n + last.cumsum() - 1, following),
            self.live[rows],
            following,
            np.arange(n),
            self.indices[rows],
            self.rewards[rows],
        )


def _some(batch: Transitions, share: float, rng: np.random.Generator) -> Transitions:
    if share >= 1:
        return batch
    runs = batch.stretches(STRETCH)
    return batch[(rng.random(runs.max() + 1) < share)[runs]]


def _masks(parts: list[Transitions], name: str) -> Array:
    """Where a part has none, everything is allowed."""
    like = next(p.next_action_masks for p in parts if p.next_action_masks is not None)
    held = ((getattr(part, name), len(part)) for part in parts)
    return np.concatenate([np.ones((n, like.shape[1]), bool) if m is None else m for m, n in held])
