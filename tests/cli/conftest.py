import shlex

import pytest
from click.testing import CliRunner

from sparse_lspi.cli import main

CORRIDOR = '''
import os
import signal

import gymnasium


class Corridor(gymnasium.Env):
    """Walk right to be paid. At step FAULT_AT of the process, it does FAULT."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=5):
        self.observation_space = gymnasium.spaces.Discrete(length)
        self.last, self.steps = length - 1, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == int(os.environ.get("FAULT_AT", 0)):
            if os.environ["FAULT"] == "raise":
                raise RuntimeError("the belt snapped")
            signal.raise_signal(getattr(signal, os.environ["FAULT"]))
        self.at = max(0, self.at + 2 * int(action) - 1)
        return self.at, -1.0, self.at == self.last, False, {}
'''


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a new folder that holds corridor.py, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corridor.py").write_text(CORRIDOR)

    def invoke(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def no_curve(monkeypatch):
    """Drawing and testing take longer than these runs do."""
    monkeypatch.setattr("sparse_lspi.experiments.training.run._LONGEST_TEST", 0.01)
    monkeypatch.setattr(
        "sparse_lspi.experiments.report.training.draw_learning", lambda path, *rest: path.touch()
    )
