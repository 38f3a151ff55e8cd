"""The format is what the schema says, whatever the classes and their fields are called."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from sparse_lspi import LSPI
from sparse_lspi.evaluators import EVALUATORS
from sparse_lspi.features.catalogue import BASES
from sparse_lspi.storage.archive import read_archive, write_archive
from sparse_lspi.storage.registry import TYPES, register

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def members(path):
    with np.load(path) as archive:
        return {name: array.tobytes() for name, array in archive.items()}


@pytest.fixture
def point():
    """A tag that a test may register again and again."""

    def registered(cls, keys):
        TYPES.pop("point", None)
        register("point", cls, keys)

    yield registered
    TYPES.pop("point", None)


@pytest.mark.parametrize("name", ["bases", "trials", "spaces-nested", "evaluator-Refit"])
def test_renaming_and_moving_every_class_changes_no_byte(name, tmp_path, request):
    LSPI.load(FORMAT_1 / f"{name}.npz").save_checkpoint(tmp_path / "before")
    for number, entry in enumerate(TYPES.values()):
        if entry.cls.__module__.startswith("sparse_lspi."):
            for part in ("__name__", "__qualname__", "__module__"):
                request.addfinalizer(partial(setattr, entry.cls, part, getattr(entry.cls, part)))
                setattr(entry.cls, part, f"renamed_{number}")
    for source in (FORMAT_1 / f"{name}.npz", tmp_path / "before"):
        LSPI.load(source).save_checkpoint(tmp_path / "after")
        assert members(tmp_path / "after") == members(tmp_path / "before")


@dataclass
class Point:
    x: np.ndarray
    _cache: int = 0


@dataclass
class Place:
    east: np.ndarray
    _memo: int = 0


@dataclass
class Point3:
    x: np.ndarray
    z: float = 7.0


def test_a_renamed_field_keeps_its_key_or_is_refused(point, tmp_path):
    point(Point, "x")
    write_archive(tmp_path / "before", "test", Point(np.ones(2), 1))
    with pytest.raises(TypeError, match=r"differ in \['east', 'x'\]"):
        point(Place, "x")
    point(Place, "x=east")
    write_archive(tmp_path / "after", "test", read_archive(tmp_path / "before", "test"))
    assert members(tmp_path / "after") == members(tmp_path / "before")


def test_a_new_field_must_be_listed_and_takes_its_default_in_older_files(point, tmp_path):
    point(Point, "x")
    write_archive(tmp_path / "old", "test", Point(np.ones(2)))
    with pytest.raises(TypeError, match=r"differ in \['z'\]"):
        point(Point3, "x")
    point(Point3, "x z")
    write_archive(tmp_path / "new", "test", new := read_archive(tmp_path / "old", "test"))
    assert new.z == 7.0
    point(Point, "x")
    with pytest.raises(ValueError, match=r"this release has no point with the keys \['x', 'z'\]"):
        read_archive(tmp_path / "new", "test")


def test_a_tag_is_taken_once():
    with pytest.raises(TypeError, match="'rbf' is taken by RBF"):
        register("rbf", Point, "x")


def test_every_basis_and_evaluator_can_be_stored():
    assert {*BASES.values(), *EVALUATORS.values()} <= {entry.cls for entry in TYPES.values()}


def test_features_that_format_1_repeated_are_stored_once(tmp_path):
    def layouts(path):
        return len(re.findall(rb'PerAction"|"per-action"', members(path)["json"]))

    LSPI.load(FORMAT_1 / "averaging.npz").save_checkpoint(tmp_path / "new")
    assert (layouts(FORMAT_1 / "averaging.npz"), layouts(tmp_path / "new")) == (2, 1)
    assert json.loads(members(tmp_path / "new")["json"])["format_version"] > 1


def test_the_manual_lists_every_tag_with_its_keys():
    page = (ROOT / "docs" / "files.md").read_text(encoding="utf-8").partition("## Types")[2]
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", page.partition("\n## ")[0], re.MULTILINE)
    listed = {
        tag: set(re.findall(r"\w+", keys))
        for tags, keys in rows
        for tag in re.findall("`(.*?)`", tags)
    }
    assert listed == {tag: set(entry.attributes) for tag, entry in TYPES.items()}
