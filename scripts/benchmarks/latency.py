"""Costs that are paid often: acting, importing, starting the command and installing."""

import subprocess
import sys
import timeit
from importlib.metadata import distribution
from pathlib import Path
from time import process_time

import gymnasium
from benchmarks.measuring import children_seconds
from packaging.requirements import Requirement

from sparse_lspi import LSPI

COMMAND = Path(sys.executable).with_name("sparse-lspi")


def act(options):
    """One `act` with default features against one CartPole `step`."""
    agent, env = LSPI("CartPole-v1", seed=0).learn(15_000), gymnasium.make("CartPole-v1")
    observations, actions = [env.reset(seed=0)[0]], []
    while len(actions) < 50:
        actions.append(agent.act(observations[-1]))
        observations.append(env.step(actions[-1])[0])

    def each(call, inputs):
        timer = timeit.Timer(
            lambda: list(map(call, inputs)), lambda: env.reset(seed=0), process_time
        )
        return min(timer.repeat(200, 1)) / len(inputs) * 1e6

    ours, step = each(agent.act, observations), each(env.step, actions)
    yield f"act {ours:.1f} µs, step {step:.1f} µs: {ours / step:.1f} times"


def start(options):
    """Importing the package and starting the command, against importing Gymnasium."""
    base = command_seconds([sys.executable, "-c", "import gymnasium"], repeats=5)
    yield f"import gymnasium: {base:.2f} s"
    imports = "import sparse_lspi", "from sparse_lspi import LSPI"
    commands = {line: [sys.executable, "-c", line] for line in imports}
    for name, command in (commands | {"sparse-lspi --help": [COMMAND, "--help"]}).items():
        seconds = command_seconds(command, repeats=5)
        yield f"{name}: {seconds:.2f} s, {seconds / base:.1f} times"


def install(options):
    """The packages of a plain install, and their size as they are installed here."""
    sizes, waiting = {}, ["sparse-lspi"]
    while waiting:
        package = distribution(waiting.pop())
        if package.name not in sizes:
            paths = [file.locate() for file in package.files]
            sizes[package.name] = sum(path.stat().st_size for path in paths if path.exists()) / 1e6
            needs = map(Requirement, package.requires or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate()]
    largest = sorted(sizes, key=sizes.get, reverse=True)[:8]
    yield f"{len(sizes)} packages, {sum(sizes.values()):.0f} MB"
    yield ", ".join(f"{name} {sizes[name]:.0f} MB" for name in largest)


def command_seconds(command, repeats=1, folder=None):
    times = []
    for _ in range(repeats):
        before = children_seconds()
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
        times.append(children_seconds() - before)
    return min(times)
