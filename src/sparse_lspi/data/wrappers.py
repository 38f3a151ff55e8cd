"""Wrappers that are named in text, as on the command line, in a recipe or in an agent's file.

Each is held as a table of its `kind` and keyword arguments, with any others under `args`.
"""

import ast
import re
from collections.abc import Mapping
from typing import Any

import gymnasium

from sparse_lspi.limits import suggestion

WRAPPERS = "wrapped_in"
"""The keyword of `make_env` that lists them."""
_GYMNASIUM = "gymnasium.wrappers"
_HARMFUL = "RecordVideo", "HumanRendering"  # They write files and open windows.
_CALL = re.compile(r"(?P<kind>(?:.*?:)??[\w.]+)\s*(?P<arguments>\(.*\))?", re.S)


class Named(dict[str, Any]):
    """A wrapper that the user has just named. One read from a file is a plain dict."""


def named(wrapper: Any) -> Named:
    """A table, or `module:Name`, `file.py:Name` or one of Gymnasium's names, with any arguments.

    >>> named("ClipReward(-1, max_reward=1)")
    {'kind': 'gymnasium.wrappers:ClipReward', 'args': [-1], 'max_reward': 1}
    """
    if isinstance(wrapper, str) and (match := _CALL.fullmatch(wrapper.strip())):
        try:
            call: Any = ast.parse(f"f{match['arguments'] or '()'}", mode="eval").body
            given = {"args": [ast.literal_eval(one) for one in call.args]} if call.args else {}
            given |= {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        except (SyntaxError, ValueError, TypeError):
            raise ValueError(
                f"the arguments of the wrapper {wrapper!r} must be plain Python values; for "
                "anything else, name a function that wraps an environment, as in file.py:wrap"
            ) from None
        wrapper = {"kind": match["kind"], **given}
    if not isinstance(wrapper, Mapping) or not isinstance(kind := wrapper.get("kind"), str):
        raise ValueError(f"write a wrapper as module:Name(arguments), not as {wrapper!r}")
    if ":" not in kind:
        kind = f"{_GYMNASIUM}:{kind.removeprefix(_GYMNASIUM + '.')}"
    module, _, name = kind.rpartition(":")
    if module == _GYMNASIUM and name not in (known := gymnasium.wrappers.__all__):
        raise ValueError(f"Gymnasium has no wrapper {name!r}{suggestion(name, known)}")
    return Named({**wrapper, "kind": kind})


def as_text(wrapper: Mapping[str, Any]) -> str:
    """What `named` reads as this wrapper."""
    keywords = (f"{key}={value!r}" for key, value in wrapper.items() if key not in ("kind", "args"))
    arguments = ", ".join([*map(repr, wrapper.get("args", ())), *keywords])
    return str(wrapper["kind"]) + (f"({arguments})" if arguments else "")


def harmless(kind: str) -> Any:
    """The wrapper of this name, if it is one of Gymnasium's own that a stored file may ask for."""
    module, _, name = kind.rpartition(":")
    if module != _GYMNASIUM or name in _HARMFUL or name not in gymnasium.wrappers.__all__:
        return None
    return getattr(gymnasium.wrappers, name)
