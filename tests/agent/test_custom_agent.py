from pathlib import Path

import numpy as np

from sparse_lspi import LSPI
from sparse_lspi.agent.checkers import check_basis
from sparse_lspi.data.environments import load_object

SCRIPT = Path(__file__).parents[2] / "agents" / "custom_agent.py"


def test_the_script_trains_and_reports(capsys):
    score = load_object(f"{SCRIPT}:main")(steps=300, episodes=2)
    assert f"return {score.mean:.1f} ±" in capsys.readouterr().out


def test_its_features_are_sound_and_its_agent_loads_as_it_says(tmp_path):
    features, river, build = (load_object(f"{SCRIPT}:{n}") for n in ("FEATURES", "RIVER", "build"))
    check_basis(features, river)
    agent = build().learn(300)
    agent.save(tmp_path / "boat.npz")
    loaded = LSPI.load(tmp_path / "boat.npz", env=river, features=features)
    seen = loaded.env.reset(seed=0)[0]
    np.testing.assert_array_equal(loaded.q_values(seen), agent.q_values(seen))
