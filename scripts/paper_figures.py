"""Redraw Figures 1-4 of Geist & Scherrer (2011), "ℓ1-penalized projected Bellman residual"."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from sparse_lspi import BellmanSystem
from sparse_lspi.envs.chains import BoyanChain, TwoState
from sparse_lspi.envs.model import Model
from sparse_lspi.evaluators import L1BRM, L1PBR, LARSTD

EVALUATORS = {"ℓ1-PBR": L1PBR(), "LARS-TD": LARSTD(), "ℓ1-BRM": L1BRM()}
COLOURS = {"ℓ1-PBR": "#0072b2", "LARS-TD": "#d55e00"}
OFF_POLICY, ON_POLICY = np.array([0.5, 0.5]), np.array([0.0, 1.0])
TWO_STATE, BOYAN = Model(TwoState(features=True)), Model(BoyanChain(features=True))


def features_of(model):
    return np.array([model.observation(state) for state in range(len(model.states))])


def values_of(model, gamma):
    return model.values(np.zeros(len(model.states), dtype=int), gamma)


def exact_system(model, phi, gamma, distribution=None):
    """One row for each state, with the expected next features."""
    following = model.transitions @ phi
    return BellmanSystem.from_features(phi, following, model.rewards[:, 0], gamma, distribution)


def two_state_system(gamma, distribution=OFF_POLICY):
    return exact_system(TWO_STATE, features_of(TWO_STATE), gamma, distribution)


def lars_td_branches(system, penalty):
    """With one feature, LARS-TD's negative, zero and positive solutions, or NaN for each."""
    a, b = system.a.whole().item(), system.b.item()
    low, high = (b + penalty) / a, (b - penalty) / a
    return np.where([low <= 0, abs(b) <= penalty, high >= 0], [low, 0.0, high], np.nan)


def boyan_features(rng):
    """The four tents, and nine columns of noise drawn once for each state."""
    return np.hstack([features_of(BOYAN), rng.normal(size=(13, 9))])


def boyan_system(phi, rng, episodes=50):
    env, steps = BoyanChain(), []
    for _ in range(episodes):
        state, ended = env.reset(seed=int(rng.integers(2**31)))[0], False
        while not ended:
            following, reward, ended, _, _ = env.step(0)
            steps.append((state, following, reward, ended))
            state = following
    states, following, rewards, ended = map(np.array, zip(*steps, strict=True))
    expected = (BOYAN.transitions @ phi)[states]
    next_phi = phi[following] * ~ended[:, None]
    return BellmanSystem.from_features(
        phi[states], next_phi, rewards, gamma=1.0, expected_next_features=expected
    )


def two_state_paths():
    figure, penalties = Figure((9, 3.4), layout="constrained"), np.linspace(0, 2.5, 501)
    cases = {"Off-policy, γ = 0.9": OFF_POLICY, "On-policy, γ = 0.9": ON_POLICY}
    for axes, (title, distribution) in zip(figure.subplots(1, 2), cases.items(), strict=True):
        system = two_state_system(0.9, distribution)
        branches = [lars_td_branches(system, penalty) for penalty in penalties]
        lines = axes.plot(penalties, branches, color=COLOURS["LARS-TD"], linewidth=3)
        lines[0].set_label("LARS-TD")
        path = L1PBR().path(system)
        weights = [path.at(penalty) for penalty in penalties]
        axes.plot(penalties, weights, "--", color=COLOURS["ℓ1-PBR"], label="ℓ1-PBR")
        axes.set(title=title, xlabel="penalty λ", ylabel="weight θ")
        axes.legend()
    return figure


def two_state_errors():
    figure, phi = Figure((9, 3.6), layout="constrained"), features_of(TWO_STATE)
    gammas, penalties = np.linspace(0.005, 0.985, 99), np.linspace(0, 0.99, 100)
    errors = {"LARS-TD": [], "ℓ1-PBR": []}
    for gamma in gammas:
        system, values = two_state_system(gamma), values_of(TWO_STATE, gamma)
        path = L1PBR().path(system)
        solutions = {
            # Below λ = 1 there is exactly one.
            "LARS-TD": [np.nansum(lars_td_branches(system, penalty)) for penalty in penalties],
            "ℓ1-PBR": [path.at(penalty).item() for penalty in penalties],
        }
        for name, weights in solutions.items():
            errors[name].append(np.sqrt(OFF_POLICY @ (values[:, None] - phi * weights) ** 2))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (name, table) in zip(panels, errors.items(), strict=True):
        mesh = axes.pcolormesh(
            gammas, penalties, np.transpose(table), norm="log", vmin=0.3, vmax=100
        )
        axes.set(title=name, xlabel="discount γ")
    panels[0].set_ylabel("penalty λ")
    figure.colorbar(mesh, ax=panels, label="error ‖v* − Φθ‖", extend="both")
    return figure


def boyan_paths(rng):
    figure, system = Figure((10, 3.4), layout="constrained"), boyan_system(boyan_features(rng), rng)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, (name, evaluator) in zip(panels, EVALUATORS.items(), strict=True):
        path = evaluator.path(system)
        lengths = np.abs(path.weights).sum(axis=1)
        axes.plot(lengths, path.weights[:, 4:], color="0.7", linewidth=0.8)[0].set_label("noise")
        axes.plot(lengths, path.weights[:, :4], label=[f"tent at {s}" for s in (12, 8, 4, 0)])
        axes.set(title=name, xlabel="‖θ‖₁, rising as the penalty falls")
    panels[0].set_ylabel("weight")
    panels[0].legend(loc="lower left")
    return figure


def boyan_errors(rng, runs):
    figure, penalties = Figure((6, 3.6), layout="constrained"), np.logspace(-7, 1, 81)
    errors, values = {name: [] for name in COLOURS}, values_of(BOYAN, 1.0)
    for _ in range(runs):
        phi = boyan_features(rng)
        system = boyan_system(phi, rng)
        for name, rows in errors.items():
            path = EVALUATORS[name].path(system)
            rows.append([np.linalg.norm(values - phi @ path.at(penalty)) for penalty in penalties])
    axes = figure.subplots()
    for name, rows in errors.items():
        mean = np.mean(rows, axis=0)
        axes.loglog(penalties, mean, color=COLOURS[name], label=name)
        best = f"least {mean.min():.3f} at λ = {penalties[mean.argmin()]:.1e}"
        click.echo(f"{name}: mean error {mean[0]:.3f} at the smallest penalty, {best}")
    axes.set(title=f"Mean of {runs:,} runs", xlabel="penalty λ", ylabel="error ‖v* − Φθ‖")
    axes.legend()
    return figure


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), default="docs/images", show_default=True)
@click.option("--runs", type=click.IntRange(1), default=1000, show_default=True, help="Figure 4's.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(out, runs, seed):
    rng = np.random.default_rng(seed)
    out.mkdir(parents=True, exist_ok=True)
    figures = two_state_paths(), two_state_errors(), boyan_paths(rng), boyan_errors(rng, runs)
    for number, figure in enumerate(figures, 1):
        figure.savefig(out / f"paper-figure-{number}.png", dpi=100)


if __name__ == "__main__":
    main()
