"""From whatever a user calls an environment to a Gymnasium environment."""

import hashlib
import importlib
import shlex
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.wrappers import TimeLimit, vector

from sparse_lspi.data.wrappers import Named, as_text, harmless
from sparse_lspi.envs import GaussianNoise
from sparse_lspi.storage.trees import find_missing

AnyEnv: TypeAlias = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]
EnvSource: TypeAlias = str | AnyEnv | Callable[..., AnyEnv]

NO_LIMIT = -1
"""Gymnasium's `max_episode_steps` for no time limit. None means the registered one."""
_NOT_OF_THE_TASK = "render_mode", "num_envs", "vectorization_mode", "vector_kwargs"


def make_env(
    source: EnvSource,
    /,
    *,
    noise_dimensions: int = 0,
    max_episode_steps: int | None = None,
    wrapped_in: Sequence[Mapping[str, Any]] = (),
    **kwargs: Any,
) -> AnyEnv:
    """Builds an environment, passing `kwargs` to its constructor.

    `source` is an id, `module:Env-v0`, `module:Class`, `path/to/file.py:Class`, a class or other
    factory, an environment or a vector environment. Two keywords work with any single environment:
    `max_episode_steps` sets a time limit (-1 for none), and `noise_dimensions` appends that many
    irrelevant Gaussian numbers to each observation. `wrapped_in` lists wrappers, innermost first,
    as `data.wrappers` describes them.

    >>> make_env("CartPole-v1", noise_dimensions=3).observation_space.shape
    (7,)
    """
    if missing := find_missing(kwargs):
        raise ValueError(
            f"the environment was made with your own {missing.name}, which a file cannot hold; "
            f"pass it built, or name a function that builds it, as --env file.py:name"
        )
    if isinstance(source, str):
        with _explained(f"cannot make the environment {source!r}"):
            maker = _resolve(source)
            if isinstance(maker, str):
                # Gymnasium replaces the registered limit, where a wrapper could only shorten it.
                env: Any = gymnasium.make(maker, max_episode_steps, **kwargs)
                max_episode_steps = None
            else:
                env = _build(maker, kwargs)
    else:
        env = _build(source, kwargs)
    if isinstance(env, VectorEnv):
        if noise_dimensions or max_episode_steps is not None:
            raise ValueError(
                "noise_dimensions and max_episode_steps cannot be added to a vector environment; "
                "give them to the environments that it is made of"
            )
        return _wrapped(env, wrapped_in)
    if max_episode_steps not in (None, NO_LIMIT):
        with _explained(f"cannot limit episodes to {max_episode_steps!r} steps"):
            env = TimeLimit(env, max_episode_steps)
    return _wrapped(GaussianNoise(env, noise_dimensions) if noise_dimensions else env, wrapped_in)


def describe_env(
    env: Any, kwargs: Mapping[str, Any] | None = None
) -> tuple[str | None, dict[str, Any]]:
    """The name and arguments that make this environment again, or one lane of a vector one.

    The name is None if there is none, or if wrappers have made the environment something else.
    """
    if isinstance(env, str):
        return env, dict(kwargs or {})
    while isinstance(env, vector.DictInfoToList | vector.RecordEpisodeStatistics):
        env = env.env
    if not isinstance(env, gymnasium.Env | VectorEnv) or isinstance(env, VectorWrapper):
        return None, {}
    return describe_spec(env.spec)


def describe_spec(spec: Any) -> tuple[str | None, dict[str, Any]]:
    """`describe_env`, from an environment's `spec`."""
    if spec is None or spec.additional_wrappers or spec.kwargs.get("wrappers"):
        return None, {}
    kwargs = {key: value for key, value in spec.kwargs.items() if key not in _NOT_OF_THE_TASK}
    return spec.id, {"max_episode_steps": spec.max_episode_steps or NO_LIMIT} | kwargs


def needs_import(source: str) -> bool:
    """Whether building this environment would import a module or run a file that it names.

    A name read from a stored file must not be built when this is true, unless the user asks.
    """
    return ":" in source


def source_file(source: str) -> Path | None:
    """The file in `path/to/file.py:Name`, or None for any other kind of name."""
    place = source.rpartition(":")[0]
    return Path(place).expanduser() if place.lower().endswith(".py") else None


def load_object(source: str) -> Any:
    """The object that `path/to/file.py:Name` or `module:Name` names. This runs the user's code."""
    with _explained(f"cannot load {source!r}"):
        if not needs_import(source):
            raise ValueError("write it as path/to/file.py:Name or module:Name")
        return _member(_module(source), source.rpartition(":")[2])


def _wrapped(env: AnyEnv, wrappers: Sequence[Mapping[str, Any]]) -> AnyEnv:
    if not all(isinstance(one, Named) or harmless(one["kind"]) for one in wrappers):
        options = " ".join(f"--wrapper {shlex.quote(as_text(one))}" for one in wrappers)
        raise ValueError(
            f"a file cannot ask for code to be run; if you trust it, add {options} or, in Python, "
            "pass the wrapped environment"
        )
    for wrapper in wrappers:
        keywords = dict(wrapper)
        kind, arguments = keywords.pop("kind"), keywords.pop("args", ())
        wrap = harmless(kind) or load_object(kind)
        with _explained(f"cannot apply the wrapper {as_text(wrapper)}"):
            env = _build(wrap(env, *arguments, **keywords), {})
    return env


def _resolve(source: str) -> Any:
    """The id to hand to Gymnasium, or the object that the user's code defines."""
    if source.lower().endswith(".py"):
        raise ValueError(f"name the class as well, as in {source}:MyEnv")
    if not needs_import(source):
        return source
    module, name = _module(source), source.rpartition(":")[2]
    if name.isidentifier() and (hasattr(module, name) or name not in _registered_names()):
        return _member(module, name)
    return name


def _registered_names() -> set[str]:
    return {spec.name for spec in gymnasium.registry.values()}


def _member(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        own = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        raise ValueError(f"there is no {name!r} in it; it defines {', '.join(own) or 'nothing'}")
    return getattr(module, name)


def _module(source: str) -> ModuleType:
    path = source_file(source)
    if path is not None:
        return _run_file(path.resolve())
    with _importable(Path.cwd()):
        return importlib.import_module(source.rpartition(":")[0])


def _run_file(path: Path) -> ModuleType:
    code = path.read_bytes()
    # Named by place and content: the file runs once, runs again when edited, and hides no module.
    name = "_user_file_" + hashlib.sha256(bytes(path) + code).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            with _importable(path.parent):
                exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Lets imports find the modules in a folder, after everything that is installed."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        del sys.path[-1 - sys.path[::-1].index(str(folder))]


def _build(maker: Any, kwargs: dict[str, Any]) -> AnyEnv:
    if isinstance(maker, gymnasium.Env | VectorEnv):
        if kwargs:
            raise ValueError(
                f"{maker} is already built, so it cannot take {', '.join(kwargs)}; "
                f"pass its id or its class instead"
            )
        return maker
    env = maker(**kwargs) if callable(maker) else maker
    if not isinstance(env, gymnasium.Env | VectorEnv):
        raise TypeError(
            f"expected an id, a gymnasium.Env, a vector environment or something that makes one, "
            f"but got {type(env).__name__}"
        )
    return env


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    """Turns whatever goes wrong in foreign code into one ValueError that keeps its message."""
    try:
        yield
    except (gymnasium.error.Error, ImportError, OSError, TypeError, ValueError) as error:
        raise ValueError(f"{failure}: {error}") from error
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, SyntaxError) else f" ({frame.filename}:{frame.lineno})"
        raise ValueError(f"{failure}: {type(error).__name__}: {error}{where}") from error
