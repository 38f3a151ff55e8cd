"""Runs each page's Python blocks from top to bottom, and checks its commands, recipes and links."""

import re
import shlex
import shutil
import sys
import tomllib
from dataclasses import fields
from pathlib import Path
from types import ModuleType

import pytest

from sparse_lspi.cli import main
from sparse_lspi.experiments.recipes.recipe import Recipe
from sparse_lspi.experiments.recipes.settings import read_settings
from sparse_lspi.experiments.recipes.validation import build
from sparse_lspi.experiments.study.plan import KEYS, plan

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return list(re.finditer(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL))


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pages_with("python")
def test_the_examples_run(page, tmp_path, monkeypatch):
    for folder in ("envs", "agents"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    # Dataclasses look their module up by name.
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    source = text(page)
    for block in blocks(page, "python"):
        # Padded so that a traceback gives the line in the page.
        padding = "\n" * source.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], page, "exec"), vars(module))


@pages_with("sh")
def test_the_commands_have_those_options_and_recipes(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    script = "".join(block[1] for block in blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|&& )sparse-lspi (\w[^&|>\n]*)", script, re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        recipe = main.commands[name].make_context(name, words).params.get("recipe")
        if recipe and (recipe.startswith(("agents/", "scripts/")) or "." not in recipe):
            assert read_settings(recipe)


@pages_with("toml")
def test_the_recipes_are_valid(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for block in blocks(page, "toml"):
        table = tomllib.loads(block[1])
        if table.keys() & {"envs", "evaluators"}:
            assert plan(table)[1]
        else:
            assert build(Recipe, {"env": "CartPole-v1"} | table)


def undescribed(names, page):
    """Those that begin no piece of inline code. A word in prose or in an example does not count."""
    prose = re.sub(r"```.*?```", "", text(ROOT / "docs" / f"{page}.md"), flags=re.DOTALL)
    described = {re.match(r"[\w-]*", code)[0] for code in re.findall(r"`\[*([^`]+)`", prose)}
    return [name for name in names if name not in described]


def test_every_option_and_key_is_described():
    for name, command in main.commands.items():
        options = [word for each in command.params for word in each.opts if word.startswith("--")]
        assert undescribed(options, "comparisons" if name == "compare" else "commands") == []
    recipe = [key.name for key in fields(Recipe)]
    assert undescribed(recipe, "recipes") == []
    # A study's key may be described as the option that sets it.
    keys = undescribed(KEYS.keys() - recipe, "comparisons")
    assert undescribed([f"--{key.replace('_', '-')}" for key in keys], "comparisons") == []


def test_a_word_in_prose_or_a_part_of_a_name_describes_nothing():
    names = ["the", "--see", "--seed", "--seeds"]
    assert undescribed(names, "commands") == ["the", "--see", "--seeds"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text(page), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", prose):
        target = page.parent / file if file else page
        assert target.exists(), f"there is no {file}"
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", text(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
