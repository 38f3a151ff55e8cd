"""What can be asked of an agent without changing it: its actions, its values and its records."""

import math
from typing import Any

import numpy as np

from sparse_lspi.agent.inspection.selected import SelectedFeature, selected_features
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.arrays import Array
from sparse_lspi.data.actions import GRID, MOST_ACTIONS, Actions, AnyActions
from sparse_lspi.data.masks import open_dead_ends
from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.layouts.layout import basis_of
from sparse_lspi.iteration.loop import Iterate, Solve
from sparse_lspi.iteration.player import NEEDS_THE_PAST, LanePlayer
from sparse_lspi.iteration.policy import GreedyPolicy
from sparse_lspi.iteration.settings import Choices
from sparse_lspi.methods.problem import Problem


class Agent:
    """Acts by the policy in a `Progress`, and shows its records. `LSPI` adds learning and files."""

    problem: Problem
    _progress: Progress
    _greedy: GreedyPolicy | None = None
    _remembered: dict[int, dict[str, Any]] | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The greedy action among those that `mask` allows, in the environment's own space.

        Args:
            observation: As the environment gives it; for a table, a row as a dict.
            mask: True for each legal action. By default a `Dict` observation's `action_mask`.
        """
        if mask is None:
            mask = self.problem.coordinates.mask_in(observation)
        if not (memory := self.iterate.q.memory):
            return self.greedy_policy.act(observation, mask)
        choose = memory.around(self.iterate.q.choose, self._episode)
        x = self.problem.coordinates.flatten(observation)[None]
        return self.actions.action(choose(x, self._legal(mask))[0])

    def reset(self) -> None:
        """An episode begins. With memory, `act` remembers what it saw and returned since."""
        self._remembered = {}

    def act_many(self, observations: Any, masks: Any = None) -> Any:
        """`act` for many observations at once, in the form that a vector environment takes.

        Args:
            observations: A list or an array of them, a data frame, or a dict of columns.
            masks: One mask for each.
        """
        if self.iterate.q.memory:
            raise ValueError(NEEDS_THE_PAST)
        (x, legal), actions = self._rows(observations, masks), self.actions
        if not len(x):
            return actions.form.nested(actions.actions(actions.draw_many(self.problem.rng(), 0)))
        return actions.form.nested(self.greedy_policy.act_many(x, legal))

    def q_values(self, observation: Any, mask: Any = None, actions: Any = None) -> Array:
        """The estimated discounted return of each action.

        Args:
            observation: As for `act`. With memory, it is taken to be the next one of the episode.
            mask: As for `act`.
            actions: Those to value. By default all, with three points a dimension for a `Box`.
        """
        coordinates, own, q = self.problem.coordinates, self.actions, self.iterate.q
        mask = coordinates.mask_in(observation) if mask is None else mask
        x, legal = coordinates.flatten(observation)[None], self._legal(mask)
        x = q.memory.rows(x, self._episode) if q.memory else x
        if isinstance(own, Actions):
            values: Array = q.q_values(x, legal)[0]
            return values if actions is None else values[own.indices(own.form.rows(actions))]
        count = math.prod(np.where(own.ordered, GRID, own.levels).tolist())
        if actions is None and count > MOST_ACTIONS:
            raise ValueError(f"{own.space} has too many actions to list; pass some as actions=")
        asked = Actions(own.space).table if actions is None else own.form.rows(actions)
        return q.q_values_of(x, legal, own.indices(asked))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Stable-Baselines3's call, for one observation or a stack, with their `action_masks`.

        The action is always greedy. With memory, pass back the `state` that the last call gave, and
        true in `episode_start` where an episode begins. Without, `state` is only handed back.
        """
        q, actions = self.iterate.q, self.actions
        stacked = self.problem.coordinates.is_stacked(observation)
        if q.memory:
            masks = action_masks if stacked or action_masks is None else [action_masks]
            x, legal = self._rows(observation if stacked else [observation], masks)
            past = {} if state is None else dict(zip(("rows", "indices"), state, strict=True))
            past["begun"] = episode_start is not None and np.reshape(episode_start, (-1, 1))
            indices = q.memory.around(q.choose, past)(x, legal)
            state = past["rows"], indices
            if stacked:
                return actions.form.nested(actions.actions(indices)), state
            action = actions.action(indices[0])
        elif stacked:
            return self.act_many(observation, action_masks), state
        else:
            action = self.act(observation, action_masks)
        return action if actions.form.layout else np.asarray(action), state

    def in_lanes(self) -> Any:
        """What plays whole episodes for the agent, and keeps any memory of its own."""
        q = self.iterate.q
        return LanePlayer(q.choose, self.actions, q.memory) if q.memory else self

    @property
    def inputs(self) -> list[str]:
        """The names of what the agent looks at, in the observation and in its memory."""
        return self.seen.coordinates.owners(basis_of(self.iterate.q.layout).columns_read)

    @property
    def seen(self) -> Problem:
        """The problem as the policy sees it: its observations end with any memory."""
        return self.problem.with_memory(self.iterate.q.memory)

    def selected_features(self) -> list[SelectedFeature]:
        """The nonzero weights by readable name, the most important first."""
        return selected_features(self.iterate, self.actions)

    @property
    def choices(self) -> Choices | None:
        """What the agent chose for the settings left to it; None until it has solved."""
        return self._progress.choices

    @property
    def actions(self) -> AnyActions:
        return self.problem.actions

    @property
    def weights(self) -> Array:
        """The weights of the scores: one row per action, or one row that all actions share."""
        return self.iterate.q.weights.reshape(self.iterate.q.layout.blocks, -1)

    @property
    def fitted(self) -> bool:
        return self._progress.chosen is not None

    @property
    def history(self) -> list[Solve]:
        """One record for each time that the evaluator solved for the values."""
        return self._progress.history

    @property
    def rounds(self) -> list[Round]:
        """One record per round of `learn`."""
        return self._progress.rounds

    @property
    def steps(self) -> int:
        """Every `env.step` that learning has made."""
        return self._progress.steps

    @property
    def stop_reason(self) -> str | None:
        """After `fit`: converged, policy cycle or iteration limit. After `learn`: step budget,
        time budget, callback or interrupted."""
        return self._progress.stop_reason

    @property
    def batch(self) -> Transitions | None:
        """The transitions that the agent holds. Where its own play was cut, they are truncated."""
        if not self._progress.batches:
            return None
        batch = Transitions.concatenate(self._progress.batches)
        batch = batch.with_arrays(next_observations=batch.next_observations)  # Not packed.
        cut = (batch.following < 0) & ~batch.terminated
        return batch.with_arrays(truncated=cut) if self.rounds else batch

    @property
    def iterate(self) -> Iterate:
        """The Q-function that the agent acts by, with the evaluator's variables behind it."""
        if self._progress.chosen is None:
            raise ValueError("this agent has no policy yet; call learn or fit first")
        return self._progress.chosen

    @property
    def greedy_policy(self) -> GreedyPolicy:
        """The policy of `iterate`. Unlike `act`, it looks for no mask and keeps no memory."""
        if self._greedy is None or self._greedy.q is not self.iterate.q:
            self._greedy = GreedyPolicy(self.iterate.q, self.seen.coordinates, self.actions)
        return self._greedy

    @property
    def _episode(self) -> dict[str, Any]:
        """What `act` remembers. A policy with another memory starts afresh."""
        self._remembered = self._remembered or {}
        return self._remembered.setdefault(len(self.iterate.q.memory or ()), {})

    def _legal(self, mask: Any) -> Array | None:
        return None if mask is None else self.actions.require_legal(self.actions.mask(mask))[None]

    def _rows(self, observations: Any, masks: Any) -> tuple[Array, Array | None]:
        coordinates, actions = self.problem.coordinates, self.actions
        x = coordinates.rows(observations)
        if masks is None and coordinates.mask_columns is not None:
            masks = open_dead_ends(x[:, coordinates.mask_columns])
        return x, None if masks is None else actions.require_legal(actions.masks(masks))
