"""Evaluators: the ways of turning a Bellman system into weights."""

from sparse_lspi.evaluators.adaptive_pbr import AdaptivePBR
from sparse_lspi.evaluators.base import Estimate, Evaluator
from sparse_lspi.evaluators.catalogue import EVALUATORS, named
from sparse_lspi.evaluators.convex_pbr import ConvexPBR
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
from sparse_lspi.evaluators.ridge_projection import RidgeProjection

__all__ = [
    "EVALUATORS",
    "L1BRM",
    "L1LSTD",
    "L1PBR",
    "L2PBR",
    "LARSTD",
    "LCTD",
    "LSTD",
    "MCPPBR",
    "OMPTD",
    "AdaptivePBR",
    "ColumnWeights",
    "ConvexPBR",
    "DantzigLSTD",
    "Estimate",
    "Evaluator",
    "GroupPBR",
    "Penalised",
    "Refit",
    "RidgeProjection",
    "named",
]
