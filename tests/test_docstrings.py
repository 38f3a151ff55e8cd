"""Runs the examples in the installed package's docstrings."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import sparse_lspi

PACKAGE = Path(sparse_lspi.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.testmod(import_module(name), verbose=False, optionflags=flags)
    assert result.attempted and not result.failed
