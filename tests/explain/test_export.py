import pickle
import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from sparse_lspi import LSPI, collect, export, simplify
from sparse_lspi.envs import ActionRows, NamedBox
from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.features import Fourier, Learned

ODD = ['"""\nraise SystemExit(3)', "'); print(1) #", "{0} \\ é\x00\u2028"]
BOX, THREE = spaces.Box(-1, 1, (3,)), spaces.Discrete(3, start=-1)
TABLE = spaces.Dict({ODD[0]: Number(0, 1, fill=0.5), "site": Labels([*ODD, None])})
MASKED = spaces.Dict(x=BOX, action_mask=spaces.Box(np.array([0, 0, 1]), 1, dtype=np.int8))
NETWORK = {"features": Learned(16, updates=0.2)}
CASES = {
    "discrete": (spaces.Discrete(7, start=2), THREE, {}),
    "tuple": (spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]), THREE, {}),
    "multi-discrete": (spaces.MultiDiscrete([4, 3]), spaces.MultiDiscrete([2, 2]), {}),
    "box": (BOX, THREE, {}),
    "named": (NamedBox(-1, 1, (3,), ODD), spaces.Box(-2, 2, (1,)), {"action_grid": 3}),
    "masked": (
        MASKED,
        THREE,
        {"logger": lambda x: (x[:, :3] * (2 + np.sin(99 * x[:, 3:]))).argmax(1) - 1},
    ),
    "rows": (ActionRows(-1, 1, (3, 3), ODD), spaces.Discrete(3), {}),
    "table": (TABLE, Labels(ODD), {}),
    "support": (BOX, THREE, {"logger": lambda x: (x[:, 0] > 0) - 1 * (x[:, 1] > 0.5)}),
    "grid": (spaces.Box(0, 1, (4, 4, 2), bool), THREE, NETWORK),
    "amounts": (BOX, spaces.Box(-2, 3, (2,)), NETWORK),
    "range": (BOX, spaces.Box(-1, 1, (1,)), {"logger": lambda x: x[:, :1] * 0.5, **NETWORK}),
    "categories": (BOX, spaces.MultiDiscrete([5, 5, 5]), NETWORK),
}
SIMPLIFIED = "named", "masked", "rows", "table", "amounts", "categories"
ALONE = """
import pickle, runpy, sys
sys.modules.update(dict.fromkeys(["sparse_lspi", "gymnasium", "scipy", "numba", "pandas"]))
with open("asked", "rb") as file:
    asked = pickle.load(file)
acts = {name: runpy.run_path(name + ".py")["act"] for name in asked}
sys.stdout.buffer.write(pickle.dumps({n: [acts[n](*pair) for pair in asked[n]] for n in asked}))
"""


def reward(x, actions):
    numbers = np.unique(actions, return_inverse=True)[1] if actions.dtype.kind == "U" else actions
    numbers = numbers.reshape(len(x), -1).astype(float)
    best = 2 * np.sin(3 * x[:, -1:] + 2 * x[:, :1] + np.arange(numbers.shape[1])) + numbers.mean()
    return -((numbers - best) ** 2).sum(axis=1)


def questions(agent, count):
    """Pairs of an observation and a mask, or None for half of them."""
    rng, space = np.random.default_rng(0), agent.problem.observation_space
    for _ in range(count):
        observation, mask = space.sample(), None
        if space is TABLE and rng.random() < 0.2:
            observation[ODD[0]] = None
        size = agent.actions.mask_size
        if size and rng.random() < 0.5:
            mask = rng.random(size) < 0.6
            mask[rng.integers(2) :: 2 if size == 4 else 5] = True
        yield observation, mask


def test_a_file_acts_as_its_agent_where_only_numpy_can_be_imported(bandit, tmp_path):
    agents = {name: bandit(*case[:2], reward, **case[2]) for name, case in CASES.items()}
    assert agents["support"].iterate.q.support and agents["range"].iterate.q.support
    for name in SIMPLIFIED:
        agents[f"short-{name}"] = simplify(agents[name], terms=6, seed=0).agent
    asked = {name: list(questions(agent, 1000)) for name, agent in agents.items()}
    for name, agent in agents.items():
        agent.save(tmp_path / "agent.npz")
        export(LSPI.load(tmp_path / "agent.npz"), tmp_path / f"{name}.py")
    (tmp_path / "asked").write_bytes(pickle.dumps(asked))
    done = subprocess.run([sys.executable, "-I", "-c", ALONE], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for name, answers in pickle.loads(done.stdout).items():
        expected = [agents[name].act(*pair) for pair in asked[name]]
        assert len(np.unique(expected)) > 1, name
        assert type(answers[0]) is type(expected[0]), name
        np.testing.assert_array_equal(answers, expected, name, strict=True)


def test_a_file_refuses_what_its_agent_refuses(cartpole, tmp_path):
    export(cartpole, tmp_path / "policy.py")
    act = runpy.run_path(tmp_path / "policy.py")["act"]
    for arguments, message in [
        (([0, 0, 0],), "has the shape"),
        (([0, 0, np.nan, 0],), "NaN"),
        (([0, 0, 0, 0], [0, 0]), "allows no action"),
    ]:
        with pytest.raises(ValueError, match=message):
            act(*arguments)


@pytest.mark.parametrize("features", [Fourier(1), lambda x: [1.0, *x]])
def test_other_bases_are_refused(features, tmp_path):
    agent = LSPI("CartPole-v1", features, seed=0).fit(collect("CartPole-v1", 200, seed=0))
    with pytest.raises(ValueError, match=r"cannot be exported.*simplify"):
        export(agent, tmp_path / "policy.py")
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_export_is_replaced_unasked(cartpole, tmp_path):
    (path := tmp_path / "policy.py").write_text("mine = 1")
    with pytest.raises(FileExistsError):
        export(cartpole, path)
    assert path.read_text() == "mine = 1"
    export(cartpole, path, overwrite=True)
    export(cartpole, path)


def test_a_wrappers_statistics_go_into_the_file(tmp_path):
    env = gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    agent = LSPI(env, seed=0).learn(300)
    with pytest.warns(UserWarning, match="NormalizeObservation"):
        export(agent, tmp_path / "policy.py")
    kept = runpy.run_path(tmp_path / "policy.py")["NORMALISATION"]
    np.testing.assert_array_equal(kept["var"], env.obs_rms.var)
