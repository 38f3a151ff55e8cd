from dataclasses import dataclass

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sparse_lspi import Transitions
from sparse_lspi.agent.checkers import check_basis, check_evaluator
from sparse_lspi.data.datasets import Dataset
from sparse_lspi.evaluators import EVALUATORS, LSTD, Estimate, named
from sparse_lspi.features import Concatenate, FeatureMap, Polynomial, Tabular, TileCoding
from sparse_lspi.features.catalogue import BASES
from sparse_lspi.solvers.operators import dense


@dataclass(frozen=True)
class Squares(FeatureMap):
    names = ("a", "b", "c", "d")

    def transform(self, x):
        return x.astype(float) ** 2


def variant(**members):
    return dataclass(frozen=True)(type("Mine", (Squares,), members))()


class Forgetful(Squares):
    def fit(self, sample):
        fitted = Forgetful()
        object.__setattr__(fitted, "scale", sample.x.std(axis=0))
        return fitted

    def transform(self, x):
        return x / self.scale


class Unseeded:
    def fit(self, sample):
        shift = np.random.default_rng().random()
        return variant(transform=lambda _, x: x + shift)


def solver(solve):
    return type("Mine", (), {"solve": lambda _, system, start=None: solve(system)})()


@pytest.mark.parametrize("name", sorted(BASES.keys() - {"concatenate", "tabular", "dictionary"}))
def test_the_packages_own_bases_pass(name):
    check_basis(BASES[name](), "sparse_lspi/Tetris-v0" if name == "survival" else "MountainCar-v0")


def test_other_kinds_of_features_pass():
    check_basis(Squares())
    check_basis(Tabular(), "Taxi-v4")
    check_basis(Concatenate([Polynomial(), TileCoding(2, 2)]), "Blackjack-v1")
    check_basis(lambda state: [1.0, *state])
    check_basis(lambda state, action: [1.0, *(action * state)])


BUFFERS = {}


def into_buffer(_, x):
    return np.square(x, out=BUFFERS.setdefault(len(x), np.empty(x.shape)))


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (variant(fit=lambda *_: None), "must return a FeatureMap"),
        (variant(names=("a", "a", "b", "c")), "share a name"),
        (variant(names=range(4)), "one string for each"),
        (variant(names=("a", "b")), r"shape \(50, 4\) for 50 rows and 2 names"),
        (variant(transform=lambda _, x: x.tolist()), "not list"),
        (variant(transform=lambda _, x: x[:, 7]), "Mine fails on the observations: IndexError"),
        (variant(transform=lambda _, x: np.where(x > 0, x, np.nan)), "is nan at"),
        (variant(transform=lambda _, x: np.square(x, out=x)), "changed its input"),
        (variant(transform=into_buffer), "reuses its output"),
        (variant(transform=lambda _, x: np.random.default_rng().normal(x)), "not repeatable"),
        (variant(transform=lambda _, x: x - x.mean(axis=0)), "depend on the other rows"),
        (variant(transform=lambda _, x: 0 * x), "every feature is constant"),
        (variant(transform=lambda _, x: np.where(x < 5, x, np.inf)), "outside the range"),
        (variant(values=lambda _, x, weights, legal=None: x @ weights), r"not transform\(x\)"),
        (Unseeded(), "sample.rng"),
        (Forgetful(), "does not survive saving"),
    ],
)
def test_a_fault_in_a_basis_is_named(basis, message):
    with pytest.raises(ValueError, match=message):
        check_basis(basis)


def test_overflow_in_whole_numbers_is_found_on_a_data_set():
    seen = np.random.default_rng(0).integers(200, size=(60, 4), dtype=np.uint8)
    batch = Transitions(seen, np.zeros(60, int), seen[:, 0], seen[::-1], np.zeros(60))
    data = Dataset(batch, Box(0, 255, (4,), np.uint8), Discrete(1))
    check_basis(Squares(), data)
    with pytest.raises(ValueError, match="uint8 rows differ"):
        check_basis(variant(transform=lambda _, x: x * x), data)


@pytest.mark.parametrize("name", EVALUATORS)
def test_the_packages_own_evaluators_pass(name):
    check_evaluator(named(name))


def lstd(system):
    return LSTD().solve(system).weights


def halving(system):
    system.b[:] /= 2
    return LSTD().solve(system)


@pytest.mark.parametrize(
    ("solve", "message"),
    [
        (lstd, r"must return Estimate\(weights\), not ndarray"),
        (lambda system: Estimate(lstd(system)[:, None]), r"shape \(5, 1\)"),
        (lambda system: Estimate(-lstd(system)), "no nearer to the true"),
        (lambda system: Estimate(np.nan * system.b), "not finite"),
        (lambda system: Estimate(lstd(system), converged=False), "note is empty"),
        (lambda system: Estimate(np.random.default_rng().normal(lstd(system))), "two solves"),
        (halving, "changed the system"),
        (
            lambda system: Estimate(np.linalg.solve(dense(system.a.whole()), system.b)),
            "a state never seen: LinAlgError",
        ),
        (lambda system: Estimate(lstd(system) / system.penalty_weights), "intercept"),
    ],
)
def test_a_fault_in_an_evaluator_is_named(solve, message):
    with pytest.raises(ValueError, match=message):
        check_evaluator(solver(solve))


def test_a_basis_is_checked_with_actions_too_many_to_list():
    x, actions = np.split(np.random.default_rng(0).uniform(-1, 1, (100, 16)), [4], axis=1)
    batch = Transitions(x, actions, x[:, 0] * actions[:, 0], None, np.ones(100))
    data = Dataset(batch, Box(-1, 1, (4,)), Box(-1, 1, (12,)))
    check_basis(Polynomial(1), data)
    with pytest.raises(ValueError, match="does not survive saving"):
        check_basis(Forgetful(), data)
