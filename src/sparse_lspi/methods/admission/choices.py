"""Every choice that is made in admitting inputs."""

# When, and on what.
FEW_INPUTS = 6  # So few cost little even if some are useless, and are all admitted.
NARROW = 32  # So many are admitted until they have been passed over.
MOST_SHARE = 0.6  # Where this share of so few is admitted, the rest cost little, and may be real.
PATIENCE = 3  # An input leaves once so many looks in a row have passed it over.
GROWTH = 1.4  # Of the transitions, from one look to the next.
ROWS, LOG_ROWS = 5000, 50_000  # The latest ones are weighed, online and from a log.
MOST_NUMBERS, LEAST_ROWS = 2**23, 2000  # Wide rows are fewer.

# The evaluator's problem.
UNITS = 96  # Random ones, by which the inputs admitted so far explain what they can.
CONTEXTS = 8  # A candidate is multiplied by so many mixes of the action, and of those inputs.
MOST_TARGETS = 24  # Of the inputs' changes.
OFFERED = 40  # The most promising columns go to the evaluator.
BLOCKS = 40  # Noise is measured between so many stretches, since successive errors are alike.
FALSE_ALARMS = 0.003  # The chance that a pass admits any useless input.
LEAST_EFFECT = 0.03  # The share that an input must explain, where the error is not of a reward.
MOST_PASSES = 10

# Memory.
MOST_REMEMBERED = 128  # With more inputs admitted, their past is not looked at.
DECAYS = 0.8, 0.97  # Of the running means.
DELAYS, MOST_ACTION_CODE = 6, 32  # Earlier actions, if their code is no longer than this.
THOROUGH_UNITS = 400  # For a second opinion on what the present explains.
HIDDEN_CHANGE = 0.8
"""The past is needed if it explains this share of what the present leaves of some input's change.
A model's misfit often lets it explain half."""
HIDDEN_ROWS, HIDDEN_REWARD, HIDDEN_VALUE = (1000, 4000), (0.5, 0.08), (0.5, 0.2)
"""The same for the reward and for the Bellman error, with few rows and with many."""
LEAST_LEFT = 0.02  # The share of its variance that the present must leave, for that to count.
HELPFUL = 0.03  # Once the past is needed, a column that explains this share is admitted.
