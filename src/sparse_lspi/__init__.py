"""Control by least-squares policy iteration, with an ℓ1-penalised projected Bellman residual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparse_lspi import envs  # Registers the package's environments with Gymnasium.

if TYPE_CHECKING:
    from sparse_lspi.agent.checkers import check_basis as check_basis
    from sparse_lspi.agent.checkers import check_evaluator as check_evaluator
    from sparse_lspi.agent.evaluation import evaluate as evaluate
    from sparse_lspi.agent.lspi import LSPI as LSPI
    from sparse_lspi.bellman.system import BellmanSystem as BellmanSystem
    from sparse_lspi.data.play.collection import collect as collect
    from sparse_lspi.data.tables.reader import read_table as read_table
    from sparse_lspi.data.transitions import Transitions as Transitions
    from sparse_lspi.experiments.comparison import compare as compare
    from sparse_lspi.experiments.recipes.recipe import load_recipe as load_recipe
    from sparse_lspi.explain.export import export as export
    from sparse_lspi.explain.simplify import simplify as simplify
    from sparse_lspi.iteration.settings import Iteration as Iteration
    from sparse_lspi.iteration.settings import Schedule as Schedule
    from sparse_lspi.offline.value import estimate_value as estimate_value
    from sparse_lspi.offline.verdict import judge as judge
    from sparse_lspi.processes.workers import Workers as Workers

# Imported on first use, since scipy alone takes longer to load than all of Gymnasium.
_HOMES = {
    "LSPI": "agent.lspi",
    "BellmanSystem": "bellman.system",
    "Iteration": "iteration.settings",
    "Schedule": "iteration.settings",
    "Transitions": "data.transitions",
    "Workers": "processes.workers",
    "check_basis": "agent.checkers",
    "check_evaluator": "agent.checkers",
    "collect": "data.play.collection",
    "compare": "experiments.comparison",
    "estimate_value": "offline.value",
    "evaluate": "agent.evaluation",
    "export": "explain.export",
    "judge": "offline.verdict",
    "load_recipe": "experiments.recipes.recipe",
    "read_table": "data.tables.reader",
    "simplify": "explain.simplify",
}
__all__ = ["envs", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
