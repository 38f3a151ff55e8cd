"""Compiling inner loops with numba. Importing this loads it."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


class Compiler(Protocol):
    def __call__(self, function: Function) -> Function: ...


def compiled(**options: Any) -> Compiler:
    """`numba.njit` with these options, which keeps its code on disk if there is a place for it."""

    def compiler(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # Neither the package's folder nor the user's cache can be written to.
            return cast(Function, numba.njit(**options)(function))

    return compiler
