"""Single runs of a study, in this process."""

from collections import Counter

import gymnasium
import numpy as np
import pytest

from sparse_lspi import LSPI, Transitions, collect
from sparse_lspi.data.datasets import Dataset, write_dataset
from sparse_lspi.evaluators import L1PBR, LSTD
from sparse_lspi.experiments.study.episodes import discounted_returns
from sparse_lspi.experiments.study.plan import plan
from sparse_lspi.features import RBF, Fourier

CHAIN = "sparse_lspi/ChainWalk4-v0"


def runs(**table):
    return [run for _, run in plan({"seeds": 1, **table})[1]]


def measure(**table):
    return [run.measure() for run in runs(**table)]


def without_model(**kwargs):
    class Hidden(gymnasium.Env):
        inner = gymnasium.make(CHAIN).unwrapped
        observation_space, action_space = inner.observation_space, inner.action_space
        reset, step = inner.reset, inner.step

    return Hidden()


def test_on_a_fixed_batch_every_evaluator_is_given_the_same_system():
    systems = {}

    def spy(name, inner):
        class Spy:
            def solve(self, system, start=None):
                loss, columns = system.projected, np.arange(system.size)
                systems.setdefault(name, (loss.design.columns(columns).copy(), loss.target.copy()))
                return inner.solve(system, start)

        return {"name": name, "kind": Spy()}

    first, second = measure(
        env="CartPole-v1",
        evaluators=[spy("a", LSTD()), spy("b", L1PBR())],
        batch=True,
        steps=300,
        episodes=1,
        iteration={"max_iterations": 2},
    )
    assert first["batch"] == second["batch"]
    for one, other in zip(systems["a"], systems["b"], strict=True):
        np.testing.assert_array_equal(one, other)


def test_sweeps_multiply_and_an_evaluator_without_a_penalty_runs_once():
    sweeps = {"steps": [100, 200], "noise": [0, 3], "penalties": ["auto", 0.5], "seeds": 2}
    found = runs(env="CartPole-v1", evaluators=["l1-pbr", "lstd"], episodes=1, **sweeps)
    assert len(found) == 2 * 2 * 2 * (2 + 1)
    last = found[-2]
    result = last.measure()
    assert (result["penalty_used"], result["steps_used"]) == (0.5, 200)
    assert last.recipe.agent().problem.observation_space.shape == (7,)


def test_each_problem_may_have_its_own_settings():
    own = {"env": CHAIN, "name": "other", "evaluators": "omp-td", "steps": 7}
    planned = plan({"envs": [CHAIN, own], "evaluators": "lstd", "steps": 5, "seeds": 1})[1]
    labels = [(result.problem, result.evaluator, run.recipe.steps) for result, run in planned]
    assert labels == [(CHAIN, "lstd", 5), ("other", "omp-td", 7)]


def test_prediction_error_vanishes_against_exact_values():
    few, many = measure(
        env=CHAIN, evaluators="lstd", question="prediction", gamma=0.5, steps=[100, 10_000]
    )
    assert "exact" in many["measure"]
    assert many["score"] < 0.02 < few["score"]


def test_the_values_of_box_actions_are_predicted_on_their_grid():
    settings = {"evaluators": "lstd", "gamma": 0.5, "steps": 2000, "episodes": 5}
    (run,) = runs(env="Pendulum-v1", question="prediction", **settings)
    batch, truth = run.material()
    assert set(batch.actions.ravel()) == set(truth.actions.ravel()) == {-2, 0, 2}
    assert run.measure()["score"] < truth.values.std()


class Dials(gymnasium.Env):
    """Pays the first of many components, one of whose values may be masked."""

    observation_space = gymnasium.spaces.Discrete(1)

    def __init__(self, masked):
        box, many = gymnasium.spaces.Box(0, 4, (12,)), gymnasium.spaces.MultiDiscrete([5] * 3)
        self.action_space = many if masked else box
        self.info = {"action_mask": np.arange(15) != 4} if masked else {}

    def reset(self, *, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        return 0, float(action[0]), False, False, self.info


@pytest.mark.filterwarnings("ignore:the reward never varies")
@pytest.mark.parametrize("masked", [False, True])
def test_the_values_of_factored_actions_are_predicted(masked):
    env = {"env": Dials, "env_kwargs": {"masked": masked, "max_episode_steps": 10}, "gamma": 0.1}
    agent = LSPI(**env, seed=0).learn(300)
    settings = {"evaluators": "l1-pbr", "features": "tabular", "steps": 500, "episodes": 3}
    (found,) = measure(**env, **settings, question="prediction", policy=agent)
    assert found["score"] < 0.2


def test_monte_carlo_returns_average_to_the_exact_values():
    common = {"evaluators": "lstd", "question": "prediction", "gamma": 0.5, "steps": 10}
    common |= {"policy": lambda state: int(state < 2), "max_steps": 20, "episodes": 200}
    exact, played = (runs(env=env, **common)[0].material()[1] for env in (CHAIN, without_model))
    assert "returns" in played.measure
    for state in range(4):
        means = [t.values[t.observations.ravel() == state].mean() for t in (exact, played)]
        assert means[0] == pytest.approx(means[1], abs=0.05)


def test_returns_leave_out_the_steps_near_a_time_limit():
    # Two episodes of 9 steps, one terminated and one cut, and the start of a third.
    at = np.arange(21) % 9
    batch = Transitions(at, 0 * at, 1 + 0 * at, at + 1, np.arange(21) == 8, np.arange(21) == 17)
    rows, returns = discounted_returns(batch, gamma=0.5)
    assert rows.tolist() == [0, 1, 2, 9, 10, 11]
    assert returns == pytest.approx(2, rel=0.01)
    with pytest.raises(ValueError, match="cut after 9 steps"):
        discounted_returns(batch, gamma=0.9)


def test_a_data_set_is_tested_in_its_environment_or_on_its_own_held_out_episodes(tmp_path):
    env = gymnasium.make("sparse_lspi/BoyanChain-v0")
    logged = collect(env, 2000, seed=0), env.observation_space, env.action_space
    write_dataset(known := str(tmp_path / "known.npz"), Dataset(*logged, env.spec.id))
    write_dataset(bare := str(tmp_path / "bare.npz"), Dataset(*logged))
    (control,) = measure(data=known, evaluators="lstd", steps=500)
    assert control["steps_used"] == 500
    assert control["score"] == pytest.approx(-24, abs=1.5)
    (estimated,) = measure(data=bare, evaluators="lstd", gamma=1.0)
    assert estimated["measure"] == "estimated value"
    assert estimated["score"] == pytest.approx(-24, abs=2)
    with pytest.raises(ValueError, match="only 2,000 transitions"):
        plan({"data": known, "steps": 2001})
    fitted, flat = measure(
        data=bare, evaluators=["lstd", {"penalty": 1e9}], question="prediction", gamma=1.0
    )
    assert fitted["steps_used"] <= 1600
    assert fitted["score"] < 3 < flat["score"]


def test_bases_multiply_the_evaluators_and_a_baseline_runs_once_a_seed():
    sweeps = {"features": ["rbf", {"kind": "fourier", "order": 1}], "steps": [5, 7], "seeds": 2}
    planned = plan({"env": "CartPole-v1", "evaluators": "lstd", "baselines": "random", **sweeps})[1]
    assert Counter(result.evaluator for result, _ in planned) == {
        "lstd + rbf": 4,
        "lstd + fourier(order=1)": 4,
        "random": 2,
    }
    assert [run.recipe.features for _, run in planned[:2]] == [RBF(), Fourier(1)]
