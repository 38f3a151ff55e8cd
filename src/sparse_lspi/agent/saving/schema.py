"""Everything that an agent's file can hold: each type's tag, its class, and its keys.

The tags and keys are the file format, which docs/files.md lists. Classes may be renamed and moved
freely. Spaces are in `storage/spaces.py`, and transitions in `data/datasets.py`.
"""

import sparse_lspi.data.datasets  # noqa: F401  Registers transitions.
from sparse_lspi import evaluators
from sparse_lspi.agent.inspection.states import States
from sparse_lspi.agent.online.selecting import Trial
from sparse_lspi.agent.progress import Progress, Round
from sparse_lspi.data.spaces import Coordinates
from sparse_lspi.features import (
    automatic,
    bumps,
    concatenate,
    fourier,
    function,
    identity,
    memory,
    polynomial,
    random_units,
    rbf,
    tabular,
    terms,
    tiles,
)
from sparse_lspi.features.dictionary import basis as dictionary
from sparse_lspi.features.layouts import action_code, layout, products
from sparse_lspi.features.learned import basis as learned
from sparse_lspi.features.learned import grid, inputs, joint, survival, units
from sparse_lspi.features.placing import cube, scaling
from sparse_lspi.iteration.loop import Iterate, Solve
from sparse_lspi.iteration.policy import QFunction
from sparse_lspi.iteration.settings import Choices, Iteration, Schedule
from sparse_lspi.methods.problem import Problem
from sparse_lspi.offline import support
from sparse_lspi.offline.fingerprint import Fingerprint
from sparse_lspi.storage.registry import register

_NETWORKS = "inputs layers gap trace scaled_on predictor updates adapts"

# Settings. The basis comes first: on loading, a user's functions are matched by their order.
register(
    "problem",
    Problem,
    "features evaluator observation_space action_space action_grid gamma iteration schedule "
    "seed memory",
    keeps_missing=True,
)
register("iteration", Iteration, "damping gap clip standardise ridge max_iterations multistep")
register(
    "schedule",
    Schedule,
    "first_round growth largest_round window iterations exploration averaging checking refit "
    "lanes hindsight",
)

# What has been learned.
register(
    "progress",
    Progress,
    "chosen latest average curious placed_at fresh choices "
    "trials batches history rounds steps stop_reason states logged",
)
register("states", States, "observations masks")
register("iterate", Iterate, "q values features actions spreads")
register("q-function", QFunction, "layout weights gap tried support bounds trained_on memory")
register("memory", memory.Memory, "width levels names sources decays")
register("per-action", layout.PerAction, "features n_actions")
register("shared-weights", layout.SharedWeights, "features n_actions")
register("coded", layout.Coded, "features n_actions")
register("searched", layout.Searched, "features")
register("choices", Choices, "basis factored iteration bulk schedule")
register("trial", Trial, "iterate steps returns paired in_bulk cut")
register("round", Round, "steps episodes mean_return active_features seconds greedy_return cut")
register(
    "solve", Solve, "samples changed active_features penalty converged optimality_gap note seconds"
)

# What is kept of a log.
register("support", support.Support, "evidence margin")
register("component-support", support.ComponentSupport, "parts levels")
register("range-support", support.RangeSupport, "scaling layers below above categories")
register("counted-evidence", support.Counted, "strides states counts")
register("modelled-evidence", support.Modelled, "scaling layers places sizes reach")
register("constant-evidence", support.Constant, "flags")
register("fingerprint", Fingerprint, "total smallest")

# Bases, each followed by the feature map that it fits.
register("automatic", automatic.Automatic)
register("bumps", bumps.Bumps, "count broad width")
register(
    "bumps-map",
    bumps.BumpsAndLines,
    "labels low high mean unit columns centres widths warp lines reads",
)
register("concatenate", concatenate.Concatenate, "parts")
register("concatenate-map", concatenate.SideBySide, "parts skipped")
register("dictionary", dictionary.Dictionary, "terms mirror bins")
register("dictionary-map", dictionary.DictionaryMap, "labels width reads bins products")
register("fourier", fourier.Fourier, "order interactions columns bounds")
register("fourier-map", fourier.Cosines, "cube frequencies")
register("identity", identity.Identity)
register("identity-map", identity.Columns, "labels")
register("learned", learned.Learned, "units layers updates trace")
register("learned-map", units.Units, _NETWORKS)
register("joint-map", joint.JointUnits, f"{_NETWORKS} proposer levels noise")
register("inputs", inputs.Inputs, "numbers scaling categories codes grids")
register("grid", grid.Grid, "columns codes places cells objects")
register("action-code", action_code.ActionCode, "levels")
register("all-products", products.AllProducts, "state code")
register("unit-products", products.UnitProducts, "state code")
register("polynomial", polynomial.Polynomial, "degree columns bounds")
register("polynomial-map", polynomial.Monomials, "cube degree")
register(
    "random", random_units.RandomFeatures, "count scale activation interactions columns bounds"
)
register("random-map", random_units.RandomUnits, "cube directions offsets activation")
register("rbf", rbf.RBF, "centres widths normalise columns bounds")
register("rbf-grid", rbf.RBFGrid, "points widths normalise columns bounds")
register("rbf-map", rbf.Gaussians, "cube centres widths lower upper normalise")
register("survival", survival.Survival, "units passes")
register("survival-map", survival.Risk, "layers passes")
register("tabular", tabular.Tabular)
register("tabular-map", tabular.JointCode, "labels low levels")
register("terms-map", terms.Terms, "labels columns kinds points products")
register("tiles", tiles.TileCoding, "tiles tilings interactions columns bounds")
register("tiles-map", tiles.Tiles, "cube tiles shifts groups")
register("state-function", function.StateFunction, "function names")
register("state-function-map", function.StateCalls, "function coordinates labels examples")
register("action-function", function.ActionFunction, "function names")
register(
    "action-function-map", function.ActionCalls, "function coordinates labels examples actions"
)
register("cube", cube.Cube, "labels columns low span warp")
register("scaling", scaling.Scaling, "low high mean unit warp")
register("warp", scaling.Warp, "columns knots")
register("coordinates", Coordinates, "space", build=Coordinates.of)

# Evaluators, then their wrappers.
register("l1-pbr", evaluators.L1PBR, "penalty l2")
register("adaptive-pbr", evaluators.AdaptivePBR, "penalty")
register("mcp-pbr", evaluators.MCPPBR, "penalty reach")
register("group-pbr", evaluators.GroupPBR, "penalty")
register("l2-pbr", evaluators.L2PBR, "penalty")
register("convex-pbr", evaluators.ConvexPBR, "penalty regulariser constraints")
register("lstd", evaluators.LSTD, "ridge")
register("lars-td", evaluators.LARSTD, "penalty l2 max_active")
register("lc-td", evaluators.LCTD, "penalty l2 max_active")
register("l1-brm", evaluators.L1BRM, "penalty l2")
register("l1-lstd", evaluators.L1LSTD, "penalty l2")
register("dantzig-lstd", evaluators.DantzigLSTD, "penalty l2 max_active")
register("omp-td", evaluators.OMPTD, "penalty l2 max_active")
register("column-weights", evaluators.ColumnWeights, "inner")
register("refit", evaluators.Refit, "inner")
register("ridge-projection", evaluators.RidgeProjection, "inner ridge")
