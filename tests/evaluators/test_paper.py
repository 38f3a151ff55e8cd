"""The claims of Geist & Scherrer (2011), on the systems from which its figures are redrawn."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from sparse_lspi.evaluators import L1BRM, L1PBR, LARSTD, LCTD


@pytest.fixture(scope="module")
def paper():
    script = Path(__file__).parents[2] / "scripts" / "paper_figures.py"
    return SimpleNamespace(**runpy.run_path(str(script)))


@pytest.mark.parametrize("gamma", [0.3, 0.8, 0.85, 0.9])
def test_two_state_closed_form_on_both_sides_of_the_singular_discount(paper, gamma):
    system, kappa = paper.two_state_system(gamma), 1 - 6 * gamma / 5
    path = L1PBR().path(system)
    np.testing.assert_allclose(path.penalties, [abs(kappa), 0])
    for penalty in (0, 0.01, 0.05, 0.5, 2):
        wanted = -2 / (5 * kappa) * max(0, 1 - penalty / abs(kappa))
        assert L1PBR(penalty).solve(system).weights.item() == pytest.approx(wanted, abs=1e-9)
        assert path.at(penalty).item() == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize(("penalty", "count"), [(0.5, 1), (1.1, 3), (2.0, 3)])
def test_lars_td_has_three_solutions_off_policy(paper, penalty, count):
    solutions = paper.lars_td_branches(paper.two_state_system(0.9), penalty)
    solutions = solutions[np.isfinite(solutions)]
    assert len(set(solutions)) == count
    phi = np.array([1.0, 2.0])
    for theta in solutions:
        # Equation 8: the ℓ1-penalised projection of the backed-up values gives θ back.
        fit = np.mean(phi * (np.array([0.0, -1.0]) + 0.9 * 2 * theta))
        projected = np.sign(fit) * max(abs(fit) - penalty, 0) / np.mean(phi**2)
        assert projected == pytest.approx(theta)


@pytest.mark.parametrize("kind", [LARSTD, LCTD])
def test_lars_td_says_that_its_path_breaks_off_policy(paper, kind):
    system = paper.two_state_system(0.9)
    estimate = kind(0.5).solve(system, start=np.array([-1.0]))
    assert not estimate.converged
    assert "P-matrix" in estimate.note
    assert estimate.optimality_gap == pytest.approx(0.5)
    with pytest.raises(ValueError, match=r"ends at penalty 1, .*P-matrix"):
        kind().path(system).at(0.5)
    assert kind(1.5).solve(system).converged


def test_lars_td_works_on_policy_and_below_the_singular_discount(paper):
    on_policy = LARSTD(0.5).solve(paper.two_state_system(0.9, paper.ON_POLICY))
    assert on_policy.weights.item() == pytest.approx(-3.75)
    assert LARSTD(0.5).solve(paper.two_state_system(0.5)).weights.item() == pytest.approx(-0.5)


@pytest.mark.parametrize("kind", [L1PBR, LARSTD, L1BRM])
def test_boyan_paths_end_at_the_true_weights(paper, kind):
    phi = paper.boyan_features(np.random.default_rng(0))
    visits = np.linalg.solve(np.eye(13) - paper.BOYAN.transitions.T, paper.BOYAN.start)
    path = kind().path(paper.exact_system(paper.BOYAN, phi, 1.0, visits / visits.sum()))
    np.testing.assert_allclose(path.at(0), [-24, -16, -8, 0, *np.zeros(9)], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_l1_pbr_is_closer_to_l1_brm_than_to_lars_td(paper, seed):
    rng = np.random.default_rng(seed)
    system = paper.boyan_system(paper.boyan_features(rng), rng)

    def by_length(evaluator):
        """Compared at equal ‖θ‖₁, since the same penalty means something else to LARS-TD."""
        weights = evaluator.path(system).weights
        lengths = np.abs(weights).sum(axis=1)
        return np.array([np.interp(np.arange(45), lengths, column) for column in weights.T])

    pbr, brm, lars = map(by_length, (L1PBR(), L1BRM(), LARSTD()))
    assert np.linalg.norm(pbr - brm) < np.linalg.norm(pbr - lars) / 2


def test_the_script_draws_four_figures(paper, tmp_path):
    result = CliRunner().invoke(paper.main, ["--out", str(tmp_path), "--runs", "2"])
    assert result.exit_code == 0, result.output
    assert len(list(tmp_path.glob("paper-figure-*.png"))) == 4
