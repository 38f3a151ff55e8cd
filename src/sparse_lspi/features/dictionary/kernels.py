"""A dictionary's terms, expanded from compact rows inside compiled loops.

Rows go a tile at a time, turned on their side, so that the innermost loops run across rows and
become vector code. Indices are unsigned, which spares numba a test for negative ones.
`DictionaryMap` describes the tables.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import int32, uint64

from sparse_lspi.compiling import compiled

TILE = 128
_kernel: Callable[[Any], Any] = compiled(nogil=True, error_model="numpy")


@_kernel
def _scratch(x: Any, bins: Any, products: Any) -> Any:
    """Room for one tile, and which products have a factor that is not binned."""
    side = np.empty((x.shape[1] + 1, TILE), x.dtype)
    side[-1] = 0
    scaled = np.zeros(len(products), np.bool_)
    for p in range(len(products)):
        for factor in products[p, 1:]:
            scaled[p] |= factor >= 0 and bins[factor, 2] == 0
    codes, cells = np.empty((len(bins), TILE), int32), np.empty((len(products), TILE), np.uint32)
    return side, codes, cells, np.empty((len(products), TILE)), scaled


@_kernel
def _locate(x: Any, rows: Any, reads: Any, bins: Any, products: Any, scratch: Any) -> None:
    """For each product and row, put its feature in `cells` and, if scaled, its value in `sizes`."""
    side, codes, cells, sizes, scaled = scratch
    n = len(rows)
    for i in range(n):
        row = uint64(rows[i])
        for column in range(x.shape[1]):
            side[column, i] = x[row, column]
    for factor in range(len(reads)):
        plus, minus = uint64(reads[factor, 0]), uint64(reads[factor, 1])
        scale, last = 1 / bins[factor, 1], bins[factor, 2] - 1
        # The nudge keeps a value that lies on an edge from being rounded to the bin below.
        shift = 1e-9 - bins[factor, 0] * scale
        for i in range(n if last >= 0 else 0):
            place = (np.float64(side[plus, i]) - np.float64(side[minus, i])) * scale + shift
            place = place if place > 0.0 else 0.0
            codes[factor, i] = int32(place if place < last else last)
    for p in range(len(products)):
        first, stride = products[p, 0], int32(1)
        for i in range(n):
            cells[p, i] = first
        for i in range(n if scaled[p] else 0):
            sizes[p, i] = 1.0
        for k in range(products.shape[1] - 1, 0, -1):
            if products[p, k] < 0:
                continue
            at = uint64(products[p, k])
            if bins[at, 2]:
                for i in range(n):
                    cells[p, i] += codes[at, i] * stride
                stride = int32(stride * int32(bins[at, 2]))
            else:
                plus, minus = uint64(reads[at, 0]), uint64(reads[at, 1])
                for i in range(n):
                    sizes[p, i] *= np.float64(side[plus, i]) - np.float64(side[minus, i])


@_kernel
def score(x: Any, rows: Any, reads: Any, bins: Any, products: Any, weights: Any, out: Any) -> None:
    """Put the weighted sum of the features of each of `rows` in its place in `out`."""
    scratch = _scratch(x, bins, products)
    _, _, cells, sizes, scaled = scratch
    total = np.empty(TILE)
    for start in range(0, len(rows), TILE):
        tile = rows[start : start + TILE]
        n = len(tile)
        _locate(x, tile, reads, bins, products, scratch)
        total[:] = 0
        p = 0
        while p < len(products):
            if scaled[p]:
                for i in range(n):
                    total[i] += sizes[p, i] * weights[cells[p, i]]
            elif p + 2 < len(products) and not (scaled[p + 1] or scaled[p + 2]):
                a, b, c = uint64(p), uint64(p + 1), uint64(p + 2)
                for i in range(n):
                    total[i] += weights[cells[a, i]] + weights[cells[b, i]] + weights[cells[c, i]]
                p += 2
            else:
                for i in range(n):
                    total[i] += weights[cells[uint64(p), i]]
            p += 1
        for i in range(n):
            out[tile[i]] = total[i]


@_kernel
def expand(x: Any, reads: Any, bins: Any, products: Any, out: Any) -> None:
    """Fill the data, indices and row starts of a CSR matrix, sorted, without repeats or zeros."""
    data, indices, starts = out
    scratch = _scratch(x, bins, products)
    _, _, cells, sizes, scaled = scratch
    one, used = uint64(1), uint64(0)
    for start in range(0, len(x), TILE):
        n = min(TILE, len(x) - start)
        _locate(x, np.arange(start, start + n), reads, bins, products, scratch)
        for i in range(n):
            begin, highest = used, np.int64(-1)
            for p in range(len(products)):
                feature, value = np.int64(cells[p, i]), sizes[p, i] if scaled[p] else 1.0
                if value == 0:
                    continue
                at = used
                if feature > highest:
                    highest = feature
                else:  # Only products of one term can be out of order, so this insertion is short.
                    while at > begin and indices[at - one] > feature:
                        at -= one
                    if at > begin and indices[at - one] == feature:
                        data[at - one] += value
                        continue
                    for later in range(np.int64(used), np.int64(at), -1):
                        indices[later], data[later] = indices[later - 1], data[later - 1]
                indices[at], data[at] = feature, value
                used += one
            starts[start + i + 1] = used
