"""Inventory control, with order limits as action masks.

sparse-lspi train envs/inventory.py:Inventory --steps 50000
"""

import math
from functools import cached_property

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete


class Inventory(gymnasium.Env):
    """A shop orders stock each morning, to be delivered after closing.

    Demand is Poisson and peaks at the weekend, and customers who find the shelf empty are lost.
    Every delivery has a fixed cost, so it pays to order seldom; stock costs money to keep, so it
    pays to order little. The observation is (stock, weekday) and the action the number ordered.
    """

    def __init__(
        self,
        capacity=20,
        largest_order=10,
        mean_demand=(1.5, 1.5, 2.0, 2.5, 4.0, 6.0, 0.5),
        price=4.0,
        unit_cost=2.0,
        delivery_cost=3.0,
        holding_cost=0.2,
        days=140,
    ):
        self.capacity, self.mean_demand, self.days = capacity, mean_demand, days
        self.price, self.unit_cost = price, unit_cost
        self.delivery_cost, self.holding_cost = delivery_cost, holding_cost
        self.observation_space = MultiDiscrete([capacity + 1, len(mean_demand)])
        self.action_space = Discrete(largest_order + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = tuple(self.np_random.integers(self.observation_space.nvec).tolist())
        self.elapsed = 0
        return self.observation_of(self.state), {"action_mask": self.action_mask(self.state)}

    def step(self, action):
        stock, weekday = self.state
        order = min(int(action), self.capacity - stock)  # For callers that ignore the mask.
        sold = min(stock, int(self.np_random.poisson(self.mean_demand[weekday])))
        self.state, profit = self._close(self.state, order, sold)
        self.elapsed += 1
        # The shop would go on trading, so the last day truncates the episode; it does not end it.
        truncated = self.elapsed >= self.days
        info = {"action_mask": self.action_mask(self.state)}
        return self.observation_of(self.state), profit, False, truncated, info

    def observation_of(self, state):
        return np.array(state)

    def action_mask(self, state):
        """An order must fit on the shelves even if nothing is sold today."""
        return (state[0] + np.arange(self.action_space.n) <= self.capacity).astype(np.int8)

    def _close(self, state, order, sold):
        """Tomorrow's state and today's profit."""
        stock, weekday = state
        cost = self.unit_cost * order + (self.delivery_cost if order else 0.0)
        profit = self.price * sold - cost - self.holding_cost * (stock - sold)
        return (stock - sold + order, (weekday + 1) % len(self.mean_demand)), profit

    # Training never reads what follows. It lets `sparse_lspi.envs.model.Model` score a policy.

    @cached_property
    def P(self):
        return {
            state: {
                order: [
                    (chance, *self._close(state, order, sold), False)
                    for sold, chance in enumerate(self._sales_distribution(*state))
                ]
                for order in np.flatnonzero(self.action_mask(state)).tolist()
            }
            for state in np.ndindex(*self.observation_space.nvec)
        }

    @property
    def initial_state_distrib(self):
        return np.full(len(self.P), 1 / len(self.P))

    def _sales_distribution(self, stock, weekday):
        mean = self.mean_demand[weekday]
        short_of_stock = [math.exp(-mean) * mean**k / math.factorial(k) for k in range(stock)]
        return [*short_of_stock, max(0.0, 1 - sum(short_of_stock))]
