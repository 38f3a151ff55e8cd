"""Fitted Q-iteration: sweeps that renew the targets of some rows, and then train on them."""

from dataclasses import replace

import numpy as np

from sparse_lspi.data.returns import value_bounds
from sparse_lspi.features.base import Sample
from sparse_lspi.features.learned.joint import JointUnits
from sparse_lspi.features.learned.units import Networks
from sparse_lspi.iteration.returns import AFTER_STRAYING, lambda_targets
from sparse_lspi.methods.network import choices
from sparse_lspi.methods.network.news import noise_for, trace_for
from sparse_lspi.methods.network.policies import Listing, Proposing
from sparse_lspi.methods.network.regression import Regression, changes
from sparse_lspi.methods.network.replay import Replay
from sparse_lspi.networks.network import TWINS


def discount_for(gamma: float) -> float:
    return gamma if gamma < 1 else choices.MOST_GAMMA


def trained(networks: Networks, sample: Sample) -> Networks:
    """After their `updates` for each transition of the sample that is new to them."""
    rng, gamma = sample.rng, discount_for(sample.gamma)
    replay = Replay.of(sample, networks.inputs.portable)
    bounds = value_bounds(sample.batches, gamma)
    held = sum(map(len, sample.batches))
    fresh = sample.fresh if networks.layers[-1].any() else held
    steps = np.clip(networks.updates * fresh * (1 + choices.EARLY / held), *choices.STEPS_A_ROUND)
    sweep = np.clip(2 * len(replay) / choices.ROWS_A_STEP, *choices.STEPS_A_SWEEP)
    sweeps = max(2, round(steps / sweep))
    steps, pace = round(steps / sweeps), 1 - choices.SLOWING * sample.spent
    policy = (
        Proposing(networks, pace, held, rng)
        if isinstance(networks, JointUnits)
        else Listing(sample)
    )
    layers, trace, regression = networks.layers, networks.trace, None
    for _ in range(sweeps):
        part = replay.draw(steps * choices.ROWS_A_STEP, rng)
        z, codes, tops, margins = policy.assess(part, layers)
        tops, n = np.clip(tops, *bounds), len(part)
        returns = part.rewards, part.following, tops[:n], tops[part.onward] * part.live, gamma
        numbers = slice(0 if sample.coordinates.action_rows else len(networks.inputs.numbers))
        changed = changes(
            part.z[:n, numbers], part.z[part.onward, numbers], part.live, codes.shape[1]
        )
        errors = lambda_targets(*returns) - tops[:n], (1 - policy.gap) * margins
        if networks.adapts:  # An episode's last reward is the outcome of all its steps.
            kept = 1.0 if policy.amounts else AFTER_STRAYING
            trace = trace_for(*errors, part.rewards * part.live, kept)
        if regression is None:
            # The spread of whole returns, since targets vary too little at the start.
            scale = float(tops.mean()), float(lambda_targets(*returns, 1.0).std()) or 1.0
            regression = Regression(layers, networks.predictor, changed.shape[1], *scale, pace)
        targets = lambda_targets(*returns, trace, margins, policy.gap, policy.amounts)
        if not trace:  # One-step values creep up together, and rarely taken actions would lag.
            regression.shift(float(np.mean(targets - tops[:n] - margins)))
        samples = rng.integers(n, size=(steps, TWINS, choices.ROWS_A_STEP))
        # Short returns are precise enough, and a second task would crowd out their detail.
        weight = choices.CHANGE_WEIGHT * min(1, trace / choices.MOST_TRACE)
        for rows in regression.steps(z, codes, targets, changed, weight, samples):
            policy.improve(regression.latest, rows)
        layers, predictor = regression.fitted
    networks = policy.kept(networks, noise_for(*errors))
    return replace(networks, layers=layers, predictor=predictor, trace=trace)
