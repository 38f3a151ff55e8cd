"""A study notices when the user's code has changed, and only then; and can run it elsewhere."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sparse_lspi.processes.parcel import Parcel, locate
from sparse_lspi.processes.user_code import UserCode

MACHINE = """
import dataclasses, enum, functools
import gymnasium, numpy as np

class Mode(enum.Enum):
    IDLE = 1

@dataclasses.dataclass
class Costs:
    wear: float = 0.5

@functools.cache
def price():
    return 7

class Base(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    rates = np.array([0.25, 0.75])

class Machine(Base):
    def __init__(self):
        super().__init__()

    @property
    def cost(self):
        return Costs().wear * price()

    @staticmethod
    def pay(kind="red"):
        from lspi_test_prices import BONUS
        return BONUS if kind in {"red", "green", "blue", "grey"} else Mode.IDLE
"""
EDITS = [("0.5", "0.6"), ("return 7", "return 8"), ("0.75", "0.7"), ("IDLE = 1", "IDLE = 2")]
EDITS += [('"grey"', '"gray"'), ('kind="red"', 'kind="tan"'), ("wear * price", "wear + price")]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("lspi_test_prices.py").write_text("BONUS = 1")
    Path("lspi_test_machine.py").write_text(MACHINE)
    yield
    for name in ("lspi_test_prices", "lspi_test_machine"):
        sys.modules.pop(name, None)


def fingerprint(thing):
    return UserCode().fingerprint(thing)


def in_a_notebook(text=MACHINE):
    exec(text, cells := {"__name__": "__main__"})
    return cells["Machine"]


def imported():
    return importlib.import_module("lspi_test_machine").Machine


FORMS = [imported, lambda: imported()(), lambda: "lspi_test_machine:Machine"]
FORMS += [lambda: "lspi_test_machine.py:Machine"]


@pytest.mark.parametrize("file", ["lspi_test_machine.py", "lspi_test_prices.py"])
@pytest.mark.parametrize("form", FORMS)
def test_an_edit_to_a_file_or_to_what_it_imports_is_noticed(form, file):
    before = fingerprint(form())
    Path("unrelated.py").write_text("x = 1")
    assert fingerprint(form()) == before
    Path(file).write_text(Path(file).read_text() + "\nx = 1")
    assert fingerprint(form()) != before


def test_code_without_a_file_is_known_by_what_it_does():
    before = fingerprint(used := in_a_notebook())
    used.action_space.sample()
    assert fingerprint(used) == fingerprint(in_a_notebook(f"seeds = 20\n{MACHINE}")) == before
    edited = {fingerprint(in_a_notebook(MACHINE.replace(*edit))) for edit in EDITS}
    Path("lspi_test_prices.py").write_text("BONUS = 2")
    assert len({before, *edited, fingerprint(used)}) == len(EDITS) + 2


def test_a_data_frame_that_a_function_reads_counts_by_its_values():
    def reader(price):
        days = pd.date_range("2020-01-01", periods=2)
        frame = pd.DataFrame({"price": [1.0, price], "shop": ["a", "b"], "day": days})
        return lambda state: frame.price[state]

    assert fingerprint(reader(2)) == fingerprint(reader(2)) != fingerprint(reader(3))


def test_a_script_has_the_same_fingerprint_in_every_process():
    script = (
        f"{MACHINE}\nfrom {UserCode.__module__} import *\nprint(UserCode().fingerprint(Machine))"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    }
    assert len(printed) == 1


def test_a_parcel_needs_none_of_the_originals_and_no_path_of_this_system(tmp_path_factory):
    Path("map.txt").write_text("lake")
    sent, code = (imported(), Path("map.txt"), Path("logs/today")), UserCode()
    code.fingerprint(sent)
    parcel, copies = Parcel(code, Path()), tmp_path_factory.mktemp("worker")
    message = parcel.pack(sent)
    assert b"pathlib" not in message
    for address, path in parcel.files.items():
        locate(address, copies).parent.mkdir(parents=True, exist_ok=True)
        path.replace(locate(address, copies))
    worker = (
        f"import sys, pathlib; from {Parcel.__module__} import unpack\n"
        "kind, file, folder = unpack(sys.stdin.buffer.read(), pathlib.Path.cwd())\n"
        "print(kind().cost, kind.pay(), file.read_text(), folder.as_posix())"
    )
    printed = subprocess.check_output([sys.executable, "-c", worker], input=message, cwd=copies)
    assert printed.split() == b"3.5 1 lake logs/today".split()
