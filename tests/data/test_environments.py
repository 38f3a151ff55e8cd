import sys
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from sparse_lspi.data.environments import load_object, make_env, needs_import, source_file

CORRIDOR = """
from dataclasses import dataclass
import gymnasium

@dataclass
class Corridor(gymnasium.Env):
    length: "int" = 3

    def __post_init__(self):
        self.observation_space = gymnasium.spaces.Discrete(self.length)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}
"""


def episode_length(env):
    env.reset(seed=0)
    return next(step for step in range(1, 1000) if any(env.step(0)[2:4]))


def test_an_id_takes_constructor_arguments():
    assert make_env("FrozenLake-v1", map_name="8x8").observation_space.n == 64


def test_a_time_limit_replaces_the_registered_one():
    assert episode_length(make_env("MountainCar-v0", max_episode_steps=300)) == 300


def test_a_file_may_have_spaces_accents_and_colons_in_its_path(tmp_path):
    folder = tmp_path / ("mes données" if sys.platform == "win32" else "C:mes données")
    folder.mkdir()
    (folder / "queue.py").write_text(CORRIDOR)
    before = list(sys.path)
    env = make_env(f"{folder / 'queue.py'}:Corridor", length=7, max_episode_steps=4)
    assert env.observation_space.n == 7
    assert episode_length(env) == 4
    assert sys.path == before
    assert hasattr(__import__("queue"), "SimpleQueue")


def test_a_drive_letter_belongs_to_the_path():
    assert source_file(r"C:\My envs\shop.py:Shop") == Path(r"C:\My envs\shop.py")
    assert source_file("shop:Shop-v0") is None
    assert source_file("CartPole-v1") is None


def test_a_file_runs_once_until_it_is_edited(tmp_path):
    file = tmp_path / "corridor.py"
    file.write_text(CORRIDOR)
    assert load_object(f"{file}:Corridor") is load_object(f"{file}:Corridor")
    file.write_text(CORRIDOR.replace("= 3", "= 5"))
    assert make_env(f"{file}:Corridor").length == 5


def test_a_file_can_import_its_neighbours(tmp_path):
    (tmp_path / "corridor_parts.py").write_text(CORRIDOR)
    (tmp_path / "main.py").write_text("from corridor_parts import Corridor")
    assert make_env(f"{tmp_path / 'main.py'}:Corridor").length == 3


def test_a_module_in_the_working_directory_registers_its_id(tmp_path, monkeypatch):
    (tmp_path / "corridor_ids.py").write_text(
        CORRIDOR + "gymnasium.register('TestCorridor-v0', Corridor, max_episode_steps=6)"
    )
    monkeypatch.chdir(tmp_path)
    assert episode_length(make_env("corridor_ids:TestCorridor-v0")) == 6
    assert make_env("corridor_ids:Corridor", length=2).length == 2


def test_objects_are_used_or_called():
    env = CartPoleEnv()
    vector = gymnasium.make_vec("CartPole-v1", 2)
    assert make_env(env) is env
    assert make_env(vector) is vector
    assert make_env(lambda: vector) is vector
    assert make_env(CartPoleEnv, render_mode="rgb_array").render_mode == "rgb_array"
    assert make_env(env, noise_dimensions=3).observation_space.shape == (7,)


@pytest.mark.parametrize(
    ("source", "kwargs", "message"),
    [
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("CartPole-v9", {}, "version `v9`"),
        ("", {}, "Malformed environment ID"),
        ("CartPole-v1", {"poles": 2}, "unexpected keyword argument 'poles'"),
        ("FrozenLake-v1", {"map_name": "9x9"}, "KeyError: '9x9'"),
        ("no_such_module:Env-v0", {}, "No module named 'no_such_module'"),
        ("missing.py:Env", {}, "missing.py"),
        ("shop.py", {}, "shop.py:MyEnv"),
        ("math:pi", {}, "got float"),
        ("CartPole-v1", {"noise_dimensions": -1}, "noise dimensions"),
        (CartPoleEnv, {"max_episode_steps": 0}, "cannot limit episodes"),
        (CartPoleEnv(), {"render_mode": "ansi"}, "already built"),
        (gymnasium.make_vec("CartPole-v1", 2), {"noise_dimensions": 1}, "vector environment"),
    ],
)
def test_a_bad_source_is_explained(source, kwargs, message):
    with pytest.raises(ValueError, match=message):
        make_env(source, **kwargs)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (CORRIDOR, "no 'Shop' in it; it defines Corridor"),
        ("\n\nundefined", r"NameError.*broken\.py:3"),
        ("\ndef", r"SyntaxError.*line 2"),
    ],
)
def test_a_broken_file_is_explained_each_time(tmp_path, code, message):
    (tmp_path / "broken.py").write_text(code)
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            make_env(f"{tmp_path / 'broken.py'}:Shop")


def test_only_plain_ids_need_no_import():
    assert not needs_import("CartPole-v1")
    assert not needs_import("sparse_lspi/ChainWalk20-v0")
    assert all(map(needs_import, ["os:Env-v0", "a/b.py:Env", r"C:\b.py:Env", "os:ns/Env-v0"]))
