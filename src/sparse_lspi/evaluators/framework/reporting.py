"""From a solver's answer to an evaluator's."""

from sparse_lspi.evaluators.framework.estimate import Estimate
from sparse_lspi.solvers.solution import Solution


def report(solution: Solution, penalty: float | None = None) -> Estimate:
    note = "" if solution.converged else solution.obstacle
    return Estimate(solution.x, solution.converged, solution.optimality_gap, penalty, note)
