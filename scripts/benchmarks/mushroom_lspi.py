"""Times MushroomRL's LSPI on a saved batch. It runs in MushroomRL's own environment."""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import peak_megabytes, timed
from mushroom_rl.algorithms.value import LSPI
from mushroom_rl.core import MDPInfo
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete


class Countdown(Parameter):
    """A tolerance that ends the fit after a number of iterations."""

    def __init__(self, iterations):
        super().__init__(0.0)
        self.left = iterations

    def __call__(self):
        self.left -= 1
        return -1.0 if self.left >= 0 else np.inf


def main(folder, gamma, iterations):
    names = "observations", "actions", "rewards", "next_observations", "terminated"
    phi, actions, rewards, next_phi, ended = (np.load(Path(folder, f"{n}.npy")) for n in names)
    rows = list(zip(phi, actions[:, None], rewards, next_phi, ended, ended, strict=True))
    size, count = phi.shape[1], int(actions.max()) + 1
    info = MDPInfo(Box(-np.inf, np.inf, (size,)), Discrete(count), float(gamma), np.inf)
    shapes = {"input_shape": (size,), "output_shape": (count,), "n_actions": count}
    tolerance = Countdown(int(iterations))
    agent = LSPI(info, EpsGreedy(Parameter(0.0)), shapes, epsilon=tolerance)
    total = timed(lambda: agent.fit(rows))[1]
    print(json.dumps({"seconds": total, "megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
