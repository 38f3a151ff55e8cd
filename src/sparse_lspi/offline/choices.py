"""The numbers that the methods for logs leave to choice. `scripts/verdicts.py` tests them."""

# The default basis.
LEAST_BUMPS, ROWS_PER_BUMP = 25, 25  # Counting rows with unusual actions, for each action.
WIDE, WIDE_BUMPS = 100, 60  # Past so many columns, Gaussians are few and the critic picks columns.
BUMPED_ACTIONS, ENOUGH_TO_LEARN = 30, 50_000  # With more actions, or rows of episodes: a network.
UNITS, UPDATES = 64, 0.15  # That network's size and its training.

# Where a policy may go.
USUAL = 0.3  # An action is usual if the logger takes it this often, relative to its favourite.
ENOUGH, LEAD = 1.0, 0.25  # Any other needs so many rows of evidence, and standard errors of lead.
OUTSIDE_RANGE = 0.1  # The share of the logged amounts beyond a policy's range, on each side.
NEIGHBOURHOOD = 0.75  # Of n rows, n to this power bear on a typical state.
WITHIN_REACH = 0.6  # The kernel that counts them is narrower, so that it ends where the log does.

# When a fit gives way to something simpler, in standard errors.
OVER_CONSTANT = 1.0  # By which a policy must beat the best constant action, out of sample.
OVER_LOGGER = 2.0  # By which that action must beat a logger that avoids some actions.
PROOF_PER_SHARE, PROOF = 6.0, (1.0, 2.5)  # By which departures must pay: more, if they are many.
LEAST_TRACE, TRACE_POWER = 0.85, 3  # In that test λ is γ to this power.
CONSTANTS, CONSTANTS_ROWS = 3, 8000  # How many are tried and, in long episodes, on how many rows.

# Cross-fitting.
SHORT = 10  # The most steps of an episode that is short.
FOLDS, COSTLY_FOLDS = 5, 2  # The second is for long episodes, and for costly fits.
COSTLY = 25_000_000  # Rows times weights.
AGENTS_SHARE = 0.5  # How much of an agent's lead over its refits may be real.
LEAST_PARTS = 20  # A log with fewer episodes is cut into stretches, which count as independent.
STITCHED_ROWS, WEIGHTED_ROWS = 40_000, 500_000  # Of more rows, so many are used, or else a fifth.

# The estimate.
BUMPS = 50  # The critic's Gaussians.
WORTH_BOOSTING = 0.03  # Trees join the critic if they explain this share of what it leaves.
LEAST_EFFECTIVE = 100  # Short episodes are weighted if so many effectively remain.
BANDWIDTH = 0.3  # Of n logged amounts, the share n to minus this power agree with a policy's.
NEIGHBOURS, MATCHED_INPUTS = 12, 10  # A stitched decision leads to so many rows, on so many inputs.
LEAST_HEED = 0.05  # An input's least weight in that, relative to the one that matters most.

# Overlap.
TAKERS = 10  # No estimated propensity rests on fewer rows that took the action.
EDGE = 5.0  # A logger is a fixed rule if its choice is in doubt in under this many times √n rows.
ANY_EVIDENCE = 0.1  # With fewer rows of evidence, a decision is not even near to any data.
BEYOND_RANGE, OUTERMOST = 0.25, 0.01  # How far past the logged range, bar outliers, data reach.
WELL_SUPPORTED = 0.9  # With data for a smaller share of a policy's decisions, a warning is given.
