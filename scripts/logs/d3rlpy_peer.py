"""d3rlpy's discrete CQL and fitted Q evaluation, run by the Python of its own environment.

It reads a log from standard input, answers with its estimate and CPU time, and then answers each
stack of states with its actions. Messages are pickled lists, which any version of numpy can read.
"""

import pickle
import sys
import time

answers, sys.stdout = sys.stdout.buffer, sys.stderr  # d3rlpy logs to standard output.

import d3rlpy  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402

STEPS = 10_000
# The defaults suit millions of steps: they would copy the target network only once in these.
SETTINGS = {"batch_size": 100, "learning_rate": 3e-4, "target_update_interval": 25}


def send(message):
    pickle.dump(message, answers)
    answers.flush()


def main():
    log = pickle.load(sys.stdin.buffer)
    torch.set_num_threads(1)
    d3rlpy.seed(log["seed"])
    states = np.array(log["states"])
    mean, spread = states.mean(axis=0), states.std(axis=0)

    def encode(rows):
        rows = np.array(rows)
        columns = [
            np.eye(n, dtype="f")[rows[:, j].astype(int)]
            if n
            else (rows[:, j] - mean[j]) / spread[j]
            for j, n in enumerate(log["levels"])
        ]
        return np.column_stack(columns).astype(np.float32)

    x, ended, last = encode(states), np.array(log["terminated"]), np.array(log["last"])
    data = d3rlpy.dataset.MDPDataset(
        x, np.array(log["actions"]), np.float32(log["rewards"]), ended, last & ~ended
    )
    quietly = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    began = time.process_time()
    cql = d3rlpy.algos.DiscreteCQLConfig(gamma=log["gamma"], **SETTINGS).create()
    cql.fit(data, STEPS, STEPS, **quietly)
    fqe = d3rlpy.ope.DiscreteFQE(cql, d3rlpy.ope.FQEConfig(gamma=log["gamma"], **SETTINGS))
    fqe.fit(data, STEPS, STEPS, **quietly)
    starts = x[np.roll(last, 1)]
    estimate = float(fqe.predict_value(starts, cql.predict(starts)).mean())
    send((estimate, time.process_time() - began))
    while (rows := pickle.load(sys.stdin.buffer)) is not None:
        send(cql.predict(encode(rows)).tolist())


main()
