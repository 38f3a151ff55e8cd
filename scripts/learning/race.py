"""CPU time until a policy first passes the threshold, beside Stable-Baselines3."""

import statistics
import time

from learning.tasks import TASKS

from sparse_lspi import LSPI

# From the Stable-Baselines3 zoo: the budget, then the values of DQN_KEYS.
DQN_KEYS = (
    *("learning_rate", "gamma", "batch_size", "buffer_size", "learning_starts"),
    *("target_update_interval", "train_freq", "gradient_steps"),
    *("exploration_fraction", "exploration_final_eps"),
)
DQN_SETTINGS = {
    "cartpole": (50_000, 2.3e-3, 0.99, 64, 100_000, 1000, 10, 256, 128, 0.16, 0.04),
    "acrobot": (100_000, 6.3e-4, 0.99, 128, 50_000, 0, 250, 4, -1, 0.12, 0.1),
    "mountain-car": (120_000, 4e-3, 0.98, 128, 10_000, 1000, 600, 16, 8, 0.2, 0.07),
    "lander": (100_000, 6.3e-4, 0.99, 128, 50_000, 0, 250, 4, -1, 0.12, 0.1),
}
# The zoo runs SAC on MuJoCo with its defaults, after 10,000 random steps. 1,000 gets there sooner.
SAC_BUDGETS = {"double-pendulum": 30_000}
STEPS_BETWEEN_TESTS = 1000


class Stopwatch:
    """Training time until a policy first passes the threshold. Testing it is not timed."""

    def __init__(self, task, seed):
        self.task, self.seed, self.started = task, seed, time.process_time()
        self.steps, self.passed = 0, False

    def passes(self, policy, steps):
        paused, task, self.steps = time.process_time(), self.task, steps
        # Few episodes first, which rule most policies out cheaply.
        hopeful = task._replace(episodes=2).score(policy, 0) > task.threshold - 30
        self.passed = hopeful and task.score(policy, self.seed) >= task.threshold
        self.started += time.process_time() - paused
        return self.passed

    def result(self):
        return self.passed, time.process_time() - self.started, self.steps


def race_lspi(name, seed):
    agent, watch = LSPI(TASKS[name].env, seed=seed), Stopwatch(TASKS[name], seed)
    budget = SAC_BUDGETS.get(name) or DQN_SETTINGS[name][0]
    agent.learn(budget, lambda agent, r: not (agent.fitted and watch.passes(agent, r.steps)))
    return watch.result()


def race_deep(name, seed):
    import torch
    from stable_baselines3 import DQN, SAC

    torch.set_num_threads(1)
    task = TASKS[name]
    if name in SAC_BUDGETS:
        budget, model = (
            SAC_BUDGETS[name],
            SAC("MlpPolicy", task.env, learning_starts=1000, seed=seed),
        )
    else:
        budget, *values = DQN_SETTINGS[name]
        settings = dict(zip(DQN_KEYS, values, strict=True), policy_kwargs={"net_arch": [256, 256]})
        model = DQN("MlpPolicy", task.env, seed=seed, **settings)
    watch = Stopwatch(task, seed)

    def greedy(observation):
        return model.predict(observation, deterministic=True)[0][()]

    def goes_on(*_):
        steps = model.num_timesteps
        return bool(steps % STEPS_BETWEEN_TESTS) or not watch.passes(greedy, steps)

    model.learn(budget, goes_on)
    return watch.result()


def race(pool, seeds, options):
    """A run that never passes counts with all of its time, which flatters it."""
    print("| Task | Learner | Reached | CPU s | Steps |")
    for name in options.names or [*DQN_SETTINGS, *SAC_BUDGETS]:
        learners = {"sparse-lspi": race_lspi, "SAC" if name in SAC_BUDGETS else "DQN": race_deep}
        started = {
            k: [pool.submit(run, name, seed) for seed in seeds] for k, run in learners.items()
        }
        for label, futures in started.items():
            passed, seconds, steps = zip(*(future.result() for future in futures), strict=True)
            times = f"{statistics.median(seconds):.1f} | {statistics.median(steps):,.0f}"
            print(f"| {name} | {label} | {sum(passed)} of {len(seeds)} | {times} |", flush=True)
