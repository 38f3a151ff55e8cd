"""The evaluators that a command or a recipe can name."""

from collections.abc import Callable
from typing import Any

from sparse_lspi.evaluators.adaptive_pbr import AdaptivePBR
from sparse_lspi.evaluators.base import Evaluator
from sparse_lspi.evaluators.dantzig_lstd import DantzigLSTD
from sparse_lspi.evaluators.group_pbr import GroupPBR
from sparse_lspi.evaluators.l1_brm import L1BRM
from sparse_lspi.evaluators.l1_lstd import L1LSTD
from sparse_lspi.evaluators.l1_pbr import L1PBR
from sparse_lspi.evaluators.l2_pbr import L2PBR
from sparse_lspi.evaluators.lars_td import LARSTD, LCTD
from sparse_lspi.evaluators.lstd import LSTD
from sparse_lspi.evaluators.mcp_pbr import MCPPBR
from sparse_lspi.evaluators.omp_td import OMPTD
from sparse_lspi.evaluators.penalties.column_weights import ColumnWeights
from sparse_lspi.evaluators.penalties.penalty import Penalised
from sparse_lspi.evaluators.refit import Refit
from sparse_lspi.limits import suggestion

DEFAULT_EVALUATOR = "l1-pbr"
EVALUATORS: dict[str, Callable[..., Evaluator]] = {
    "l1-pbr": L1PBR,
    "l1-pbr-plain": L1PBR,
    "l1-pbr-refit": L1PBR,
    "adaptive-pbr": AdaptivePBR,
    "mcp-pbr": MCPPBR,
    "group-pbr": GroupPBR,
    "l2-pbr": L2PBR,
    "lstd": LSTD,
    "lars-td": LARSTD,
    "lc-td": LCTD,
    "l1-brm": L1BRM,
    "l1-lstd": L1LSTD,
    "dantzig-lstd": DantzigLSTD,
    "omp-td": OMPTD,
}
"""Each name's class, whose fields are its settings."""


def named(name: str, **settings: Any) -> Evaluator:
    """The evaluator that `EVALUATORS` lists as `name`. `settings` are the fields of its class.

    A penalised one is wrapped in `ColumnWeights`, unless the name ends in "-plain".

    >>> named("l1-pbr", l2=0.1)
    ColumnWeights(inner=L1PBR(penalty=None, l2=0.1))
    """
    if name not in EVALUATORS:
        raise ValueError(f"there is no evaluator {name!r}{suggestion(name, EVALUATORS)}")
    evaluator = EVALUATORS[name](**settings)
    if isinstance(evaluator, Penalised) and not name.endswith("-plain"):
        evaluator = ColumnWeights(evaluator)
    return Refit(evaluator) if name.endswith("-refit") else evaluator


def as_evaluator(given: Evaluator | str | None) -> Evaluator:
    """An evaluator, the one that a name stands for, or the default."""
    if given is None or isinstance(given, str):
        return named(DEFAULT_EVALUATOR if given is None else given)
    if isinstance(given, type) or not isinstance(given, Evaluator):
        raise TypeError(f"evaluator must be a name or an object with a solve method: {given!r}")
    return given
