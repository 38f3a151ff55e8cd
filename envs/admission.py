"""Admission to a queue, with a Dict observation.

sparse-lspi train envs/admission.py:QueueAdmission --steps 50000
"""

import math
from functools import cached_property
from itertools import product

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete

ADMIT = 1  # Action 0 turns the job away.


class QueueAdmission(gymnasium.Env):
    """A service admits or turns away one job each step.

    Jobs come in three classes that pay different fees, and every job in the system costs money
    until it is done. Each busy server finishes with a fixed chance a step. Now and then a rush
    hour brings more of the best jobs, which makes room in the queue worth keeping for them.
    """

    def __init__(
        self,
        capacity=15,
        servers=3,
        service_chance=0.15,
        fees=(2.0, 5.0, 10.0),
        class_shares=((0.6, 0.3, 0.1), (0.2, 0.3, 0.5)),  # When calm, and in a rush.
        switch_chance=0.04,
        waiting_cost=0.25,
        steps=200,
    ):
        self.capacity, self.servers, self.service_chance = capacity, servers, service_chance
        self.fees, self.class_shares, self.switch_chance = fees, class_shares, switch_chance
        self.waiting_cost, self.steps = waiting_cost, steps
        self.observation_space = Dict(
            jobs=Discrete(capacity + 1), rush=Discrete(2), arrival=Discrete(len(fees))
        )
        self.action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (0, 0, self._arrival(rush=0))
        self.elapsed = 0
        return self.observation_of(self.state), {}

    def step(self, action):
        jobs, reward = self._decide(self.state, action)
        done = int(self.np_random.binomial(min(jobs, self.servers), self.service_chance))
        rush = self.state[1] ^ int(self.np_random.random() < self.switch_chance)
        self.state = (jobs - done, rush, self._arrival(rush))
        self.elapsed += 1
        return self.observation_of(self.state), reward, False, self.elapsed >= self.steps, {}

    def action_masks(self):
        """The legal actions, in the convention of sb3-contrib."""
        return self.action_mask(self.state)

    def action_mask(self, state):
        return np.array([True, state[0] < self.capacity])

    def observation_of(self, state):
        return dict(zip(("jobs", "rush", "arrival"), state, strict=True))

    def _arrival(self, rush):
        return int(self.np_random.choice(len(self.fees), p=self.class_shares[rush]))

    def _decide(self, state, action):
        """The number of jobs after the decision, and the step's reward."""
        jobs, _, arrival = state
        fee = 0.0
        if action == ADMIT and jobs < self.capacity:
            jobs, fee = jobs + 1, self.fees[arrival]
        return jobs, fee - self.waiting_cost * jobs

    # Training never reads what follows. It lets `sparse_lspi.envs.model.Model` score a policy.

    @cached_property
    def P(self):
        return {
            state: {
                action: list(self._outcomes(state, action))
                for action in np.flatnonzero(self.action_mask(state)).tolist()
            }
            for state in np.ndindex(self.capacity + 1, 2, len(self.fees))
        }

    @property
    def initial_state_distrib(self):
        shares = self.class_shares[0]
        return np.array([shares[c] if (jobs, rush) == (0, 0) else 0.0 for jobs, rush, c in self.P])

    def _outcomes(self, state, action):
        jobs, reward = self._decide(state, action)
        busy, p = min(jobs, self.servers), self.service_chance
        for done, rush, arrival in product(range(busy + 1), (0, 1), range(len(self.fees))):
            chance = math.comb(busy, done) * p**done * (1 - p) ** (busy - done)
            chance *= 1 - self.switch_chance if rush == state[1] else self.switch_chance
            chance *= self.class_shares[rush][arrival]
            yield chance, (jobs - done, rush, arrival), reward, False
