"""The best policy of a table, planned on the counts of its transitions.

An iteration on the projection visits every transition, and a table may need one for each step of
its longest path. Here an iteration visits each distinct transition once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparse_lspi.arrays import Array, Matrix, Vector
from sparse_lspi.bellman.projection import Projection
from sparse_lspi.bellman.segment import Segment, predict
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.solvers.linear.dominant import solve_dominant

MOST_GAMMA = 1 - 1e-6
"""A table's discount. At 1, an action that loops for ever ties with one that makes progress."""

_MOST_ITERATIONS = 20
_SWEEPS = 8  # Of value iteration, times the square of the policy iteration's number.
_SETTLED = 1e-12  # The Bellman residual, relative to the largest value.


@dataclass(frozen=True, eq=False)
class TableModel:
    """The mean reward and the chance of each next state, for the m entries that have data.

    `seen` holds their places among the weights. `entry_of[a, s]` is the entry of action a in next
    state s: below m if it has data, m if it is untried and m + 1 if it is illegal.
    """

    seen: Array
    counts: Vector
    rewards: Vector
    chances: Matrix
    entry_of: Array
    steps: tuple[Array, Vector, Array]
    """Each transition's entry, reward and next state, which is −1 where the episode ended."""

    @classmethod
    def of(cls, segments: Sequence[Segment], size: int) -> "TableModel":
        numbers, taken, following, offers = np.arange(float(size)), [], [], list[Array]()
        for segment in segments:
            (here, there), legal = segment.designs(), segment.batch.next_action_masks
            offered = there.q_values(numbers, legal)
            offered, state = _distinct(offered if legal is None else np.where(legal, offered, size))
            taken.append(predict(here, segment.actions, numbers))
            following.append(state + sum(map(len, offers)))
            offers.append(offered)
        offered, state = _distinct(np.concatenate(offers))
        seen, entry = np.unique(np.concatenate(taken).astype(int), return_inverse=True)
        counts = np.bincount(entry).astype(float)
        rewards = np.concatenate([s.batch.rewards for s in segments])
        state = state[np.concatenate(following)]
        live = ~np.concatenate([s.batch.terminated for s in segments])
        live &= np.asarray((offered < size).any(axis=1))[state]
        moves = 1 / counts[entry[live]], (entry[live], state[live])
        chances = sparse.csr_array(moves, (len(seen), len(offered)))
        places = np.full(size + 1, len(seen))
        places[seen], places[size] = np.arange(len(seen)), len(seen) + 1
        entry_of = places[offered.T.astype(int, order="C")]
        steps = entry, rewards, np.where(live, state, -1)
        return cls(seen, counts, np.bincount(entry, rewards) / counts, chances, entry_of, steps)

    def plan(self, q: Vector, gamma: float, most: float = np.inf) -> Vector:
        """The optimal values of the entries that have data, starting from a guess `q`.

        With `most`, an untried action is worth that much, and no state more. Without, it is never
        taken, and a state with no other is worth as little as the worst entry.
        """
        gamma, identity = min(float(gamma), MOST_GAMMA), sparse.eye_array(self.entry_of.shape[1])
        # A guess below any return would linger in the states that have no tried action.
        least = float(self.rewards.min())
        q = np.maximum(q, min(least, least / (1 - gamma)))
        scores, values = self._scores(q, most)
        for iteration in range(1, _MOST_ITERATIONS + 1):
            for _ in range(_SWEEPS * iteration**2):
                q = self.rewards + gamma * (self.chances @ values)
                scores, values = self._scores(q, most)
            known = scores.max(axis=0) > -np.inf
            free = known & (values < most)
            entries = free * np.take_along_axis(self.entry_of, scores.argmax(axis=0)[None], 0)[0]
            moves = sparse.diags_array(gamma * free) @ self.chances[entries]
            solved = solve_dominant(identity - moves, np.where(free, self.rewards[entries], values))
            assert solved is not None  # With gamma below 1, each row is dominant.
            q = self.rewards + gamma * (self.chances @ solved)
            scores, values = self._scores(q, most)
            if (np.abs(values - solved)[known] <= _SETTLED * np.abs(q).max()).all():
                break
        return q

    def noise(self, q: Vector, gamma: float, most: float) -> float:
        """The root mean square of the temporal-difference errors."""
        (entry, rewards, state), values = self.steps, np.append(self._scores(q, most)[1], 0.0)
        return float(np.sqrt(np.mean((rewards + gamma * values[state] - q[entry]) ** 2)))

    def _scores(self, q: Vector, most: float) -> tuple[Array, Vector]:
        """Each action's value in each next state, and each state's value."""
        scores = np.append(q, [most if most < np.inf else -np.inf, -np.inf]).take(self.entry_of)
        return scores, np.minimum(np.maximum(scores.max(axis=0), q.min()), most)


def planned(projection: Projection, q: QFunction | None, gamma: float) -> QFunction:
    """The optimal values on the projection's transitions. `q` is the last answer, if any."""
    model = TableModel.of(projection.segments, projection.size)
    warm = q is not None and q.layout is projection.layout
    known = model.plan(q.weights[model.seen] if q and warm else model.rewards, gamma)
    weights = np.full(projection.size, below(known))
    weights[model.seen] = known
    return QFunction(projection.layout, weights)


def below(known: Vector) -> float:
    """The value of an entry with no data, which ranks just below all the others."""
    return float(known.min() - 1e-3 * (np.abs(known).max() or 1.0))


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The distinct rows, told apart by a random projection, and which of them each row is."""
    keys = np.vecdot(rows, np.random.default_rng(0).random(rows.shape[1]))
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], which
