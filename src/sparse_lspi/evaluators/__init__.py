"""Evaluators: the ways of turning a Bellman system into weights."""

from sparse_lspi.evaluators.base import Estimate, Evaluator, Penalised
from sparse_lspi.evaluators.catalogue import EVALUATORS, named
from sparse_lspi.evaluators.column_weights import ColumnWeights
from sparse_lspi.evaluators.l1_pbr import L1PBR
from sparse_lspi.evaluators.lstd import LSTD
from sparse_lspi.evaluators.refit import Refit

__all__ = [
    "EVALUATORS",
    "L1PBR",
    "LSTD",
    "ColumnWeights",
    "Estimate",
    "Evaluator",
    "Penalised",
    "Refit",
    "named",
]
