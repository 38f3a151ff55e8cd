"""Decision problems whose true values are known, and the logs that their loggers write.

Each simulator steps many episodes at once. A state is a row of numbers, and a policy maps a stack
of states to action numbers.
"""

from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd


class Problem:
    """`episodes` of at most `length` rows make a log. The truth plays `trials` for `horizon`."""

    gamma, episodes, length, trials, horizon = 0.95, 300, 50, 3000, 120
    inputs: tuple[str, ...]
    actions: tuple[str, ...]

    @property
    def categories(self):
        """The labels of each input that is not an amount."""
        return {}

    def columns(self, states):
        return dict(zip(self.inputs, states.T, strict=True))

    def behaviour(self, randomness, rng):
        """The logger, with this share of its actions drawn at random."""

        def policy(states):
            anything = rng.integers(len(self.actions), size=len(states))
            explores = rng.random(len(states)) < randomness
            return np.where(explores, anything, self.logger(states, rng))

        return policy

    def log(self, randomness, seed):
        rng, parts = np.random.default_rng(seed), []
        policy = self.behaviour(randomness, rng)
        states, episodes = self.reset(self.episodes, rng), np.arange(self.episodes)
        for step in range(self.length):
            actions = policy(states)
            after, reward, ended = self.step(states, actions, rng)
            outcome = {"action": np.take(self.actions, actions), "reward": reward}
            rows = {"episode": episodes, "step": step} | self.columns(states) | outcome
            parts.append(pd.DataFrame(rows | {"terminated": ended}))
            states, episodes = after[~ended], episodes[~ended]
            if not len(states):
                break
        return pd.concat(parts).sort_values(["episode", "step"], ignore_index=True)

    def truth(self, policy):
        rng, total = np.random.default_rng(2**31), 0.0
        states = self.reset(self.trials, rng)
        for step in range(self.horizon):
            states, reward, ended = self.step(states, policy(states), rng)
            total += self.gamma**step * reward.sum()
            if not len(states := states[~ended]):
                break
        return total / self.trials


class Upkeep(Problem):
    """Machines wear with their load and site, and may break down. The logger services too soon."""

    inputs, actions = ("wear", "load", "site"), ("run", "service", "replace")
    sites, rates = ("coast", "desert", "city", "arctic", "hills"), (0.09, 0.03, 0.05, 0.12, 0.02)
    level = 0.2

    @property
    def categories(self):
        return {"site": self.sites}

    def columns(self, states):
        return super().columns(states) | {"site": np.take(self.sites, states[:, 2].astype(int))}

    def reset(self, n, rng):
        site = rng.integers(len(self.sites), size=n)
        return np.column_stack([rng.uniform(0, 0.3, n), rng.uniform(0.5, 1.5, n), site])

    def step(self, states, actions, rng):
        wear, load, site = states.T
        broke = (actions == 0) & (rng.random(len(wear)) < np.clip(wear - 0.5, 0, 1) / 2)
        reward = np.choose(actions, [load * (1 - wear) - 10 * broke, -1.0, -2.5])
        rate = np.take(self.rates, site.astype(int))
        wear = np.choose(actions, [wear + rng.exponential(rate * load), 0.4 * wear, 0.0])
        load = np.clip(rng.normal(0.8 * load + 0.2, 0.15), 0.2, 2)
        return np.column_stack([wear, load, site]), reward, broke

    def logger(self, states, rng):
        return (states[:, 0] > self.level).astype(int)


class ExpertUpkeep(Upkeep):
    """The same machines, serviced at about the best time: there is much to lose, little to gain."""

    level = 0.42


class Machine(Problem):
    """The machine of docs/own-environment.md. The logger services too late."""

    inputs, actions = ("wear",), ("run", "service")
    episodes, length = 200, 100

    def reset(self, n, rng):
        return np.zeros((n, 1))

    def step(self, states, actions, rng):
        wear = np.where(actions == 1, 0.0, states[:, 0] + rng.exponential(0.1, len(states)))
        return wear[:, None], np.where(actions == 1, -3.0, 1 - wear), np.zeros(len(wear), bool)

    def logger(self, states, rng):
        return (states[:, 0] > 1.1).astype(int)


class CartPole(Problem):
    """Gymnasium's own. The logger keeps the pole up, so a log holds few failures or none."""

    inputs, actions = ("position", "speed", "angle", "spin"), ("left", "right")
    gamma, episodes, length, trials, horizon = 0.99, 40, 500, 100, 800

    def reset(self, n, rng):
        return rng.uniform(-0.05, 0.05, (n, 4))

    def step(self, states, actions, rng):
        from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

        carts = CartPoleVectorEnv(len(states))
        carts.state = states.T.copy()
        _, reward, fell, _, _ = carts.step(actions)
        return carts.state.T, reward.astype(float), fell

    def logger(self, states, rng):
        return (states @ [0.1, 0.3, 3.0, 1.0] > 0).astype(int)


class Bandit(Problem):
    """One offer to each customer. Income and visits have long tails, and tenure is irrelevant."""

    inputs, actions = ("income", "visits", "age", "tenure"), ("nothing", "coupon", "call")
    episodes, length, trials, horizon = 20_000, 1, 50_000, 1

    def reset(self, n, rng):
        income, visits = rng.lognormal(10, 1, n), np.floor(rng.pareto(1.5, n) * 3)
        return np.column_stack([income, visits, rng.uniform(18, 80, n), rng.exponential(4, n)])

    def step(self, states, actions, rng):
        wealth, habit, age = np.log(states[:, 0]) - 10, np.log1p(states[:, 1]), states[:, 2]
        lift = [0.0, 0.6 - 0.5 * habit - 0.3 * wealth, 0.6 * wealth + (age - 55) / 50]
        mean = 2 + 0.3 * wealth + 0.2 * habit + np.choose(actions, lift)
        return states, rng.normal(mean), np.ones(len(states), bool)

    def logger(self, states, rng):
        return np.where(states[:, 0] > 50_000, 2, states[:, 1] < 1)


class Sepsis(Problem):
    """The model in the icu-sepsis package, logged by its clinicians, who vary by themselves."""

    inputs, actions = ("state",), tuple(f"dose {number:02}" for number in range(25))
    gamma, episodes, length = 1.0, 2000, 500
    died, survived = 713, 714

    @property
    def categories(self):
        return {"state": range(self.died)}

    @cached_property
    def model(self):
        # Importing the package would import the old gym too.
        with np.load(Path(find_spec("icu_sepsis").origin).parent / "envs/assets/dynamics.npz") as f:
            return {name: f[name].cumsum(axis=-1) for name in ("tx_mat", "d_0", "expert_policy")}

    def reset(self, n, rng):
        return np.searchsorted(self.model["d_0"], rng.random((n, 1)))

    def step(self, states, actions, rng):
        after = _draw(self.model["tx_mat"][states[:, 0], actions], rng)
        return after[:, None], 1.0 * (after == self.survived), after >= self.died

    def truth(self, policy):
        """Exact, but for a random policy, whose chances are taken from 100 draws a state."""
        living = np.arange(self.died)
        choices = policy(np.repeat(living, 100)[:, None]).reshape(len(living), -1)
        chances = np.array([np.bincount(row, minlength=25) / len(row) for row in choices])
        moves = np.einsum("sa,sat->st", chances, self.model["tx_mat"][living])
        moves, start = (np.diff(sums, prepend=0) for sums in (moves, self.model["d_0"]))
        values = np.linalg.solve(np.eye(len(living)) - moves[:, living], moves[:, self.survived])
        return start[living] @ values

    def logger(self, states, rng):
        return _draw(self.model["expert_policy"][states[:, 0]], rng)


def _draw(cumulative, rng):
    return (cumulative < rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)


PROBLEMS = {
    "upkeep": Upkeep(),
    "upkeep-expert": ExpertUpkeep(),
    "machine": Machine(),
    "cartpole": CartPole(),
    "bandit": Bandit(),
    "sepsis": Sepsis(),
}
