"""An agent assembled from parts: a feature of its own, stock bases, an evaluator and a schedule.

python agents/custom_agent.py
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparse_lspi import LSPI, Schedule, evaluate
from sparse_lspi.evaluators import L1PBR, ColumnWeights
from sparse_lspi.features import Concatenate, FeatureMap, Polynomial, RBFGrid

RIVER = f"{Path(__file__).resolve().parents[1] / 'envs' / 'navigation.py'}:RiverCrossing"


@dataclass(frozen=True)
class Approach(FeatureMap):
    """How far the boat is from a point, and how fast it is closing in."""

    label: str
    point: tuple[float, float]

    @property
    def names(self):
        return [f"distance to {self.label}", f"speed toward {self.label}"]

    def transform(self, x):
        offset = np.array(self.point) - x[:, :2]
        distance = np.linalg.norm(offset, axis=1)
        return np.column_stack([distance, np.vecdot(offset, x[:, 2:]) / (distance + 0.01)])


# Offer more than is needed: the evaluator keeps what earns its place.
FEATURES = Concatenate(
    [
        Polynomial(2),
        RBFGrid(points=(3, 6), columns=["east", "north"]),
        Approach("jetty", (1.0, 0.6)),
        Approach("shoal", (0.55, 0.5)),
    ]
)


def build(seed=0):
    return LSPI(
        RIVER,
        features=FEATURES,
        evaluator=ColumnWeights(L1PBR()),
        gamma=0.98,
        schedule=Schedule(first_round=2000, exploration=0.3),
        seed=seed,
    )


def report(agent, progress):
    print(f"{progress.steps:>6} steps: return {progress.mean_return:.1f} while exploring")


def main(steps=20_000, episodes=100):
    agent = build().learn(steps, callback=report)
    score = evaluate(agent, RIVER, episodes, seed=1)
    print(f"return {score.mean:.1f} ± {score.standard_error:.1f}, relying most on:")
    for feature in agent.selected_features()[:5]:
        print(f"  {feature.name}")
    # To use it later: agent.save(path), then LSPI.load(path, env=RIVER, features=FEATURES).
    return score


if __name__ == "__main__":
    main()
