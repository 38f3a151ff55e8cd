"""Every number that the methods for logs leave to choice. `scripts/verdicts.py` measures them."""

# Where a policy may go.
USUAL = 0.3
"""An action is usual if the logger takes it at least this often, relative to its favourite."""
ENOUGH = 1.0
"""The rows of evidence that any other action needs."""
LEAD = 0.25
"""The lead in value that it needs too, in standard errors."""
OUTSIDE_RANGE = 0.1
"""The share of the logged amounts that lie beyond a policy's range, on each side."""
NEIGHBOURHOOD, WITHIN_REACH = 0.75, 0.6
"""In a log of n rows, n to the first power bear on a typical state. The kernel is narrower, and
holds n to the second, so that the count falls quickly where the log ends."""

# When a fit gives way to something simpler.
OVER_CONSTANT = 1.0
"""The standard errors by which a policy must beat the best constant action, out of sample."""
OVER_LOGGER = 2.0
"""Those by which that action must beat a logger that avoids some actions, to be a rival."""
CONSTANTS, CONSTANTS_ROWS = 3, 8000
"""How many constant actions are tried, and on how many rows where episodes are long."""
PROOF_PER_SHARE, PROOF = 6.0, (1.0, 2.5)
"""Those by which departures in long episodes must pay: more if more decisions change."""
LEAST_TRACE, TRACE_POWER = 0.85, 3
"""In that test λ is γ to this power, so that the returns span a fixed share of the horizon."""

# Cross-fitting.
FOLDS, COSTLY_FOLDS = 5, 2
"""The second is for long episodes, whose folds are stitched, and for fits that are costly."""
COSTLY = 25_000_000
"""A fit is costly from this many rows times weights."""
AGENTS_SHARE = 0.5
"""How much of an agent's lead over its refits may be real. The bootstrap's .632 rule has 0.37."""
SHORT = 10
"""The most steps of an episode that is short."""
LEAST_PARTS = 20
"""A log with fewer episodes is cut into twice as many stretches, which count as independent."""
STITCHED_ROWS, WEIGHTED_ROWS = 50_000, 500_000
"""The most rows that an estimate uses, in long episodes and in others, or else a fifth of all."""

# The estimate.
BUMPS, CRITIC_INPUTS = 50, 100
"""The critic's Gaussians, and the most columns of the observation that it sees."""
WORTH_BOOSTING = 0.03
"""Boosted trees join the critic if they explain this share of what it leaves, out of sample."""
LEAST_EFFECTIVE = 100
"""Short episodes are weighted by their propensities if this many effectively remain."""
BANDWIDTH = 0.3
"""Of n logged amounts, the share n to minus this power count as agreeing with a policy's."""
NEIGHBOURS, MATCHED_INPUTS, LEAST_HEED = 12, 10, 0.05
"""Any other decision is matched to so many rows, on so many inputs, each with at least this
weight relative to the one that matters most."""

# Overlap.
WELL_SUPPORTED = 0.9
"""The share of a policy's decisions that must have data, or else a warning is given."""
TAKERS = 10
"""No estimated propensity rests on fewer rows that took the action."""
EDGE = 5.0
"""A logger is a fixed rule if its choice is in doubt in fewer than this many times √n rows."""
ANY_EVIDENCE = 0.1
"""With fewer rows of evidence, a decision is not even near to any data."""
BEYOND_RANGE, OUTERMOST = 0.25, 0.01
"""An amount has data within this share of the logged range, but for its outermost rows."""
