"""Every choice that the method of learned features makes."""

from sparse_lspi.iteration.settings import Schedule

SCHEDULE = Schedule(growth=0.04, iterations=1, exploration=0.2, checking=0.3)
EXPLORATION_SCALES = 2.0, 0.7, 0.3
"""Much exploration finds what is new, and little shows what lies far into an episode."""
LEAST_NOISE = 0.3  # The data may shrink the noise on amounts to this share.
RECENT = 0.75

# Targets.
MOST_GAMMA = 0.999  # In place of 1, at which values grow without end unless episodes terminate.
MOST_TRACE, NEWS_FOR_TRACE = 0.8, (0.3, 0.6)  # λ rises from 0 between these shares of news.
AT_ONCE_FOR_TRACE = 0.5, 0.8  # It falls to 0 as this share of the advantages is paid at once.
GAP = 0.7  # For listed actions. Between neighbouring amounts it would only steepen the errors.

# Training.
STEPS_A_ROUND = 250, 20_000  # The least and the most.
EARLY = 1500  # With this many transitions, the updates are doubled. New networks need more.
STEPS_A_SWEEP = 60, 200  # Between renewals of the targets: for a small batch, and at most.
ROWS_A_STEP = 128
STRETCH = 50  # A sweep draws runs of so many steps.
SLOWING = 0.7  # The step size loses this share as the budget is spent, so that the policy settles.
CHANGE_WEIGHT, MOST_CHANGE_OUTPUTS = 0.02, 160  # Of the predicted changes, beside the value's 1.

# The network that proposes actions.
PROPOSER_EVERY, PROPOSER_PACE = 2, 0.5
PROPOSAL_NOISE = 0.05  # In targets, as a share of an amount's range, so that no spike counts.
PROPOSAL_DECAY = 0.01  # Of the outputs, which keeps them from saturating.
CAUTION, CAUTIOUS_ROWS = 1.5, 20_000
"""More decay, times how far the twins disagree on the slope: do little when in doubt. It is halved
at so many transitions, and then fades, or a body would learn to stand still."""
CLEARLY_BETTER = 0.5  # Standard deviations of the advantages, for an action to be imitated.
IMITATION = 1.0  # The pull of an action that did better, beside the slope's 1.

# The evaluator corrects the networks where the policy now goes.
ROWS_SOLVED, ROWS_SCORED = 6000, 100_000
