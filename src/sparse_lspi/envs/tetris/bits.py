"""Single machine instructions that numba has no name for, and the settings of Tetris' kernels."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from sparse_lspi.compiling import compiled

kernel = compiled(nogil=True, error_model="numpy")
"""Runs without the interpreter's lock."""


def _count_ones(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int32(types.uint32), generate


def _bit_length(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], cgutils.false_bit)
        return builder.sub(zeros.type(32), zeros)

    return types.int32(types.uint32), generate


def _upside_down(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitreverse(arguments[0])

    return types.int32(types.uint32), generate


count_ones: Callable[[Any], int] = intrinsic(_count_ones)
"""The set bits among the lowest 32."""
bit_length: Callable[[Any], int] = intrinsic(_bit_length)
"""The position above the highest set bit among the lowest 32: a column's height."""
upside_down: Callable[[Any], int] = intrinsic(_upside_down)
"""The lowest 32 bits in reverse order."""
