"""Measure how often `judge` is right about a fitted policy, on simulated logs with a known truth.

The methods were tuned on half of the families. For single decisions among listed actions, the
width of the gain's interval is compared with that of a cross-fitted doubly robust estimate by
scikit-learn's gradient boosting, for the same policy. "Width" takes that policy as given, as the
other estimate does, and "Refitted" is for the verdict on the agent, which allows for its fit.
"""

import os

# Before numpy is imported.
os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")})

import time
import warnings
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
from logs.families import FAMILIES, World
from logs.printing import show
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold

from sparse_lspi import LSPI, judge, read_table

HEADING = "Logs", "False gains", "Value covered", "Gain covered", "Found", "Width", "Refitted"


def measure(name, seed, compared):
    world = World(family := FAMILIES[name], seed)
    table, began = world.log(), time.process_time()
    data = read_table(table)
    spaces = data.observation_space, data.action_space
    agent = LSPI.from_spaces(*spaces, gamma=family.gamma, seed=seed).fit(data.transitions)
    verdict = judge(agent, data.transitions, *spaces)
    seconds = time.process_time() - began
    value = world.truth(agent.act_many)
    gain, widths = value - world.truth(), [np.nan] * 2
    overlaps = family.random or family.logger in ("uniform", "soft")
    if compared and family.steps == 1 and family.actions and overlaps:
        reference = boosted_width(table, agent.act_many(table))
        fixed = judge(SimpleNamespace(act=None, act_many=agent.act_many), data.transitions, *spaces)
        widths = [(each.gain.high - each.gain.low) / reference for each in (fixed, verdict)]
    return {
        **{"family": name, "seed": seed, "tuned": family.tuned, "rows": len(table)},
        **{"effect": world.effect, "value": value, "gain": gain, "clear": verdict.clear},
        **{f"value_{end}": x for end, x in verdict.policy.as_dict().items()},
        **{f"gain_{end}": x for end, x in verdict.gain.as_dict().items()},
        **{"fixed_width": widths[0], "width": widths[1], "seconds": seconds},
    }


def boosted_width(table, chosen):
    """Of the 95% interval of the gain. Estimated propensities are held above 0.02."""
    x = pd.get_dummies(table.filter(regex=r"^x\d")).to_numpy(float)
    action, reward, scores = table["action"].to_numpy(), table["reward"].to_numpy(), []
    settings = {"early_stopping": True, "random_state": 0}
    for fit, own in KFold(5, shuffle=True, random_state=0).split(x):
        model = HistGradientBoostingRegressor(**settings)
        model.fit(np.column_stack([x[fit], action[fit]]), reward[fit])
        values = model.predict(np.column_stack([x[own], chosen[own]]))
        if "propensity" in table:
            chance = table["propensity"].to_numpy()[own]
        else:
            logger = HistGradientBoostingClassifier(**settings).fit(x[fit], action[fit])
            chance = logger.predict_proba(x[own])[np.arange(len(own)), action[own]].clip(0.02)
        weights = (action[own] == chosen[own]) / chance
        scores.append(values + weights * (reward[own] - values) - reward[own])
    return 2 * 1.96 * np.concatenate(scores).std() / np.sqrt(len(x))


def summary(runs):
    null, real = runs[runs.effect == 0], runs[runs.effect > 0]
    widths = runs.fixed_width, runs.width
    covered = [
        runs[what].between(runs[f"{what}_low"] - 1e-9, runs[f"{what}_high"] + 1e-9).mean()
        for what in ("value", "gain")
    ]
    return (
        *(len(runs), f"{null.clear.sum()}/{len(null)}", *(f"{share:.0%}" for share in covered)),
        f"{real.clear.sum()}/{len(real)}",
        *(f"{w.median():.2f} ({w.max():.2f})" * bool(w.count()) for w in widths),
    )


@click.command(help=__doc__)
@click.option("--family", "names", multiple=True, type=click.Choice(list(FAMILIES)))
@click.option("--logs", default=30, help="For each family. A third have no effect.")
@click.option("--first-seed", default=9000)
@click.option("--compared", default=6, help="How many logs of each family get the comparison.")
@click.option("--out", type=click.Path(), help="A CSV file for every log's result.")
def main(names, logs, first_seed, compared, out):
    warnings.simplefilter("ignore")
    results = []
    show("Family", *HEADING, rule=True)
    for name in names or FAMILIES:
        first = first_seed + 3 * logs * list(FAMILIES).index(name)
        results.append(pd.DataFrame(measure(name, first + i, i < compared) for i in range(logs)))
        show(name, *summary(results[-1]))
        if out:
            pd.concat(results).to_csv(out, index=False)
    for tuned, runs in pd.concat(results).groupby("tuned"):
        show("**Tuned on**" if tuned else "**Not tuned on**", *summary(runs))


if __name__ == "__main__":
    main()
