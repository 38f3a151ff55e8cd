"""A budget of time, on a clock that moves one second with each step."""

import gymnasium
import pytest

from sparse_lspi import LSPI
from sparse_lspi.agent.online import learner
from sparse_lspi.data.play import collection


class Ticking(gymnasium.Wrapper):
    seconds = 0

    def step(self, action):
        self.seconds += 1
        return super().step(action)

    def monotonic(self):
        return self.seconds

    perf_counter = monotonic


@pytest.mark.parametrize(
    ("steps", "minutes", "taken", "reason"),
    [(None, 50, 3000, "time"), (2000, 50, 2000, "step"), (9000, 2, 120, "time")],
)
def test_the_first_budget_to_run_out_ends_learning(steps, minutes, taken, reason, monkeypatch):
    env = Ticking(gymnasium.make("sparse_lspi/ChainWalk4-v0"))
    for module in (learner, collection):
        monkeypatch.setattr(module, "time", env)
    agent = LSPI(env, gamma=0.9, seed=0).learn(steps, minutes=minutes)
    assert taken <= agent.steps <= taken + 10 and agent.stop_reason == f"{reason} budget"
    assert agent.fitted
