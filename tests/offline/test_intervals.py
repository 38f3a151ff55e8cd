import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from sparse_lspi import LSPI, Iteration, Transitions, collect, estimate_value, judge, read_table
from sparse_lspi.data.environments import make_env

WEAR = Box(0, np.inf, (1,), np.float64), Discrete(2)
GAMMA = 0.8


def play(policy, episodes, steps, seed):
    """A machine that earns less as it wears, and is made new at a cost."""
    rng, wear, rows = np.random.default_rng(seed), np.zeros(episodes), []
    for _ in range(steps):
        renewed = policy(wear, rng).astype(int)
        after = np.where(renewed, 0, wear + rng.exponential(0.2, episodes))
        rows.append((wear, renewed, np.where(renewed, -1, 1 - wear), after))
        wear = after
    return [np.transpose(column) for column in zip(*rows, strict=True)]


def log(level, randomness, seed=0):
    def logger(wear, rng):
        return np.where(
            rng.random(len(wear)) < randomness, rng.random(len(wear)) < 0.5, wear > level
        )

    wear, actions, rewards, after = (c.ravel() for c in play(logger, 100, 20, seed))
    return Transitions(wear[:, None], actions, rewards, after[:, None], np.zeros(len(wear)))


def truth(level):
    return (play(lambda wear, _: wear > level, 20_000, 40, 1)[2] @ GAMMA ** np.arange(40)).mean()


def test_intervals_are_narrow_and_cover_the_truth():
    estimates = [
        estimate_value(lambda x: x[0] > 0.6, log(0.9, 0.3, seed), *WEAR, gamma=GAMMA)
        for seed in range(10)
    ]
    true = truth(0.6)
    assert sum(e.low <= true <= e.high for e in estimates) >= 9
    assert all(e.high - e.low < 0.25 * true and e.supported > 0.99 for e in estimates)


def test_intervals_allow_for_long_jumps():
    rng, ends = np.random.default_rng(0), np.ones(400)
    x, taken = rng.uniform(-1, 1, (400, 2)), rng.integers([3, 9, 9], size=(400, 3))
    batch = Transitions(x, taken, taken[:, 0] == (x[:, 0] > 0), None, ends)
    spaces = Box(-1, 1, (2,), np.float64), MultiDiscrete([3, 9, 9])
    assert estimate_value(lambda x: [int(x[0] > 0), 3, 4], batch, *spaces).high == 1

    rows, doses = rng.integers(5, size=400), rng.uniform(0, 4, (400, 1))
    grids = np.eye(25)[5 * rows + rng.integers(5, size=400)].reshape(-1, 5, 5)
    batch = Transitions(grids, doses, abs(doses[:, 0] - rows) < 2, None, ends)
    spaces = Box(0, 1, (5, 5), np.float64), Box(0, 4, (1,), np.float64)
    assert estimate_value(lambda grid: [grid.argmax() // 5], batch, *spaces).high == 1


def test_the_seed_hardly_matters():
    batch = log(0.9, 0.3)
    values = [
        estimate_value(lambda x: x[0] > 0.6, batch, *WEAR, gamma=GAMMA, seed=s) for s in (1, 2)
    ]
    assert values[0].value == pytest.approx(values[1].value, rel=0.01)


def test_the_interval_widens_where_the_log_cannot_speak():
    with pytest.warns(UserWarning, match="the log has no data"):
        estimate = estimate_value(lambda x: x[0] > 2, log(0.3, 0), *WEAR, gamma=GAMMA)
    assert estimate.supported < 0.7
    assert -5.001 <= estimate.low < truth(2) and estimate.high - estimate.low > 3


def test_a_policy_that_runs_past_the_edge_of_the_log_gets_a_wide_interval():
    with pytest.warns(UserWarning, match="the log has no data"):
        estimate = estimate_value(lambda x: 0, log(0.3, 0.3), *WEAR, gamma=GAMMA)
    assert estimate.low < truth(np.inf) < estimate.high


@pytest.mark.filterwarnings("ignore:.*the log has no data")
def test_no_estimate_is_impossible():
    env = make_env("CartPole-v1")
    for seed in range(3):
        spaces = env.observation_space, env.action_space
        estimate = estimate_value(lambda x: int(x[2] > 0), collect(env, 500, seed=seed), *spaces)
        assert 1 <= estimate.low <= estimate.value <= estimate.high <= 100


def test_the_gain_is_the_difference_of_values_that_are_held_within_bounds():
    env = make_env("CartPole-v1")
    log = collect(env, 1000, seed=1), env.observation_space, env.action_space
    verdict = judge(lambda x: int(x[2] + x[3] > 0), *log)
    assert verdict.gain.value == pytest.approx(verdict.policy.value - verdict.logger.value)


def test_an_agent_is_not_flattered_by_its_own_log(tmp_path):
    rng, spaces = np.random.default_rng(0), (Discrete(200), Discrete(5))
    states, actions = rng.integers([[200], [5]], size=(2, 4000))
    noise = Transitions(states, actions, rng.normal(size=4000), None, np.ones(4000))
    bold = {"evaluator": "lstd", "iteration": Iteration(clip=False), "seed": 0}
    LSPI.from_spaces(*spaces, **bold).fit(noise).save(tmp_path / "agent.npz")
    agent = LSPI.load(tmp_path / "agent.npz")
    assert estimate_value(lambda state: agent.act(state), noise, *spaces).low > 0.4
    for policy in (agent, agent.act):
        verdict = judge(policy, noise[::-1], *spaces)
        assert verdict.policy.value < 0.1 and verdict.policy.low < 0 < verdict.policy.high
        assert not verdict.clear


@pytest.fixture(scope="module")
def offers():
    """Mail earns 1. A call earns 2 from the young, and nothing from the old."""
    group, action = np.tile([["young", "young", "old", "old"], ["call", "mail"] * 2], 50)
    rewards = np.where(action == "mail", 1, 2 * (group == "young"))
    data = read_table(pd.DataFrame({"group": group, "action": action, "reward": rewards}))
    return data.transitions, data.observation_space, data.action_space


@pytest.mark.parametrize(
    ("young", "old", "value"),
    [("call", "mail", 1.5), ([0.5, 0.5], "mail", 1.25), ({"call": 0.1, "mail": 0.9}, [1, 0], 0.55)],
)
def test_a_policy_returns_labels_or_probabilities(offers, young, old, value):
    estimate = estimate_value(lambda row: young if row["group"] == "young" else old, *offers)
    assert estimate.value == pytest.approx(value)


@pytest.mark.parametrize("answer", ["visit", [0.5, 0.6], [0.5, 0.25, 0.25], {"visit": 1}])
def test_any_other_answer_is_refused(offers, answer):
    with pytest.raises(ValueError, match="the policy returned"):
        estimate_value(lambda row: answer, *offers)


def test_the_verdict(offers):
    verdict = judge(lambda row: "call" if row["group"] == "young" else "mail", *offers)
    assert (verdict.logger.value, verdict.gain.value) == pytest.approx((1, 0.5))
    assert verdict.clear and verdict.differs == 0.5
    assert verdict.changes.tolist() == [[50, 50], [50, 50]]
    assert "clearly worse" in str(
        judge(lambda row: "call" if row["group"] == "old" else "mail", *offers)
    )


def test_a_box_action_may_have_many_components():
    doses = np.random.default_rng(0).uniform(-1, 1, (500, 12))
    batch = Transitions(np.zeros(500, int), doses, doses[:, 0], None, np.ones(500))
    verdict = judge(lambda _: np.full(12, 0.5), batch, Discrete(1), Box(-1, 1, (12,)))
    assert verdict.policy.value == pytest.approx(0.5, abs=0.05)


def test_amounts_count_as_they_are():
    doses = np.random.default_rng(0).uniform(-1, 0.5, (1000, 1))
    batch = Transitions(np.zeros(1000, int), doses, doses[:, 0] ** 2, None, np.ones(1000))
    spaces = Discrete(1), Box(-1, 1, (1,))
    assert estimate_value(lambda _: [-0.4], batch, *spaces).value == pytest.approx(0.16, abs=0.01)
    with pytest.warns(UserWarning, match="the log has no data"):
        assert estimate_value(lambda _: [1.0], batch, *spaces).supported == 0
