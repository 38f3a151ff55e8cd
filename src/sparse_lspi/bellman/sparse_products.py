"""Products of two tall sparse matrices, added into a dense one."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from sparse_lspi.arrays import Matrix, Vector
from sparse_lspi.compiling import compiled

_FEWEST_ENTRIES, _MOST_ENTRIES = 100_000, 1_500_000
"""A chunk of rows must pay for one sweep over the output, yet stay in the last-level cache."""
_AHEAD = 4


def add_product(out: NDArray[np.float64], left: Matrix, right: Matrix, weights: Vector) -> None:
    """`out += left.T @ diag(weights) @ right` for CSR `left` and `right`."""
    if out.shape != (left.shape[1], right.shape[1]) or not (
        left.shape[0] == right.shape[0] == len(weights)
    ):
        raise ValueError(
            f"cannot add the product of matrices of shapes {left.shape} and {right.shape}, with "
            f"{len(weights)} weights, to one of shape {out.shape}"
        )
    # Half of a symmetric product is enough, where that saves more than mirroring it costs.
    half = left is right and left.has_canonical_format and left.nnz**2 > 8 * out.size * len(weights)
    total = np.zeros_like(out) if half else out
    entries = min(max(out.size // 4, _FEWEST_ENTRIES), _MOST_ENTRIES)
    rows = max(1, entries * len(weights) // max(right.nnz, 1))
    for start in range(0, len(weights), rows):
        stop = min(start + rows, len(weights))
        _add_rows(
            total,
            (left.indptr[start : stop + 1], left.indices, left.data),
            (right.indptr[start : stop + 1], right.indices, right.data),
            weights[start:stop],
            half,
        )
    if half:
        out += total
        np.fill_diagonal(total, 0.0)
        out += total.T


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [address, word(0), word(3), word(1)])

    return numba.void(array, index), generate


@compiled(nogil=True)
def _add_rows(out: Any, left: Any, right: Any, weights: Any, upper: bool) -> None:
    """Sort the entries of `left` by column, so that each row of `out` is finished while cached."""
    left_starts, left_columns, left_values = left
    right_starts, right_columns, right_values = right
    ends = np.zeros(len(out) + 1, np.int64)
    for entry in range(left_starts[0], left_starts[-1]):
        ends[left_columns[entry] + 1] += 1
    ends = np.cumsum(ends)
    spans = np.empty((ends[-1], 2), np.uint64)
    factors = np.empty(ends[-1])
    for sample in range(len(weights)):
        for entry in range(left_starts[sample], left_starts[sample + 1]):
            place = ends[left_columns[entry]]
            ends[left_columns[entry]] += 1
            spans[place, 0] = entry if upper else right_starts[sample]
            spans[place, 1] = right_starts[sample + 1]
            factors[place] = weights[sample] * left_values[entry]
    begin = 0
    for column in range(len(out)):
        row = out[column]
        for place in range(begin, ends[column]):
            soon = min(place + _AHEAD, len(spans) - 1)
            for at in range(np.int64(spans[soon, 0]), np.int64(spans[soon, 1]), 8):
                _prefetch(right_values, at)
                _prefetch(right_columns, at)
            factor = factors[place]
            for at in range(spans[place, 0], spans[place, 1]):
                row[np.uint32(right_columns[at])] += factor * right_values[at]
        begin = ends[column]
