from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparse_lspi import Iteration
from sparse_lspi.evaluators.catalogue import named
from sparse_lspi.experiments.recipes.recipe import Recipe, load_recipe
from sparse_lspi.experiments.recipes.settings import (
    assign,
    parse_value,
    read_settings,
    shipped_recipes,
)
from sparse_lspi.experiments.recipes.validation import build
from sparse_lspi.experiments.study.plan import plan
from sparse_lspi.features import Concatenate, Fourier, Identity

AGENTS = Path(__file__).parents[3] / "agents"
RECIPE = """# Café
env = "CartPole-v1"
steps = 2e4
iteration = "textbook"

[evaluator]
kind = "lars-td"
penalty = 1

[features]
kind = "concatenate"
parts = ["identity", { kind = "fourier", order = 2 }]
"""


def load(folder, text, **how):
    (path := folder / "ma recette.toml").write_text(text, **{"encoding": "utf-8", **how})
    return load_recipe(path)


@pytest.mark.parametrize("how", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_a_recipe_builds_the_objects_that_python_would(tmp_path, how):
    assert load(tmp_path, RECIPE, **how) == Recipe(
        env="CartPole-v1",
        steps=20_000,
        iteration=Iteration.textbook(),
        evaluator=named("lars-td", penalty=1.0),
        features=Concatenate((Identity(), Fourier(order=2))),
    )


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("gama = 0.9", "unknown key 'gama'; did you mean 'gamma'"),
        ("[schedule]\nwindw = 5", "'schedule.windw'; did you mean 'window'"),
        ("steps = 1.5", "steps = 1.5"),
        ("steps = true", "steps = True"),
        ("features = 'rfb'", "features: there is no 'rfb'; did you mean 'rbf'"),
        ("[features]\norder = 2", "features.kind must be given"),
        ("[features]\nkind = 'concatenate'\nparts = [{kind = 'fourier', ordr = 1}]", r"\[0\].ordr"),
        ("[iteration]\ndamping = 7", "iteration: damping must lie between"),
        ("iteration = 3", "iteration must be a table"),
        ("steps = ", "line 2"),
        ("steps =\u00a0100", r"no-break space \(U\+00A0\)"),
        ("features = “rbf”", "left double quotation mark"),
        ("gamma = 0,9", "the line is 'gamma = 0,9'"),
        ("gamma = 'high'", "gamma = 'high': it must be a number"),
        ("features = {kind = 'random', activation = 'x'}", "must be 'tanh' or 'cos'"),
        ("features = {kind = 'rbf', bounds = [[0, 1, 2]]}", "must list 2 values"),
        ('data = "C:\\Users\\me\\log.npz"', "single quotes"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, said):
    with pytest.raises(ValueError, match=said):
        load(tmp_path, f'env = "CartPole-v1"\n{line}\n')


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(ValueError, match="save it again as UTF-8"):
        load(tmp_path, RECIPE, encoding="utf-16")


KEYS = ["steps", "seed", "gamma", "features", "features.kind", "features.order", "evaluator"]
KEYS += ["evaluator.penalty", "iteration", "iteration.gap", "schedule.window", "env_kwargs"]
WORDS = st.sampled_from(["fourier", "rbf", "lstd", "textbook", "", "1"])
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | WORDS | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("kind") | WORDS, inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_is_taken_or_refused_by_its_key(key, value):
    table = {"env": "CartPole-v1"}
    assign(table, key, value)
    try:
        assert build(Recipe, table).env == "CartPole-v1"
    except (TypeError, ValueError) as error:
        assert key.partition(".")[0] in str(error)


def test_an_option_overrides_what_a_problem_sets_for_itself():
    table = {"envs": ["a", {"env": "b", "evaluator": "lstd"}]}
    assign(table, "evaluator.ridge", parse_value("1e-3"))
    assert table["envs"][1]["evaluator"] == {"kind": "lstd", "ridge": 0.001}


@pytest.mark.parametrize("path", sorted(AGENTS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_recipe_works_by_name_from_any_folder(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert shipped_recipes()[path.stem].read_bytes() == path.read_bytes()
    if "evaluators" in (table := read_settings(path.stem)):
        assert len(plan(table)[1]) > 1
    else:
        assert load_recipe(path.stem).agent().env_source == table["env"]
