"""The elementwise steps of training a network, fused. Arrays are (twins, rows, units)."""

from typing import Any

import numpy as np

from sparse_lspi.compiling import compiled

_kernel: Any = compiled(fastmath=True, error_model="numpy")
_SINGLE = np.float32


@_kernel  # type: ignore[untyped-decorator]
def activate(sums: Any, layer: Any, normalise: bool) -> tuple[Any, Any]:
    """Add the bias to `sums` and `normalise` them in place. Gives the units and the factors."""
    twins, rows, width = sums.shape
    units, scales = np.empty_like(sums), np.empty((twins, rows), _SINGLE)
    for twin in range(twins):
        bias = layer[twin, -1]
        for i in range(rows):
            row, out, square = sums[twin, i], units[twin, i], _SINGLE(0)
            for j in range(width):
                row[j] += bias[j]
                square += row[j] * row[j]
            size = np.sqrt(square / _SINGLE(width) + _SINGLE(1e-6)) if normalise else _SINGLE(1)
            scale = scales[twin, i] = _SINGLE(1) / size
            for j in range(width):
                row[j] *= scale
                out[j] = max(row[j], _SINGLE(0))
    return units, scales


@_kernel  # type: ignore[untyped-decorator]
def deactivate(pull: Any, normalised: Any, scales: Any, gradient: Any, normalise: bool) -> None:
    """Carry the gradient `pull` back through `activate`, in place, and sum the bias's."""
    twins, rows, width = pull.shape
    for twin in range(twins):
        bias = gradient[twin, -1]
        for j in range(width):
            bias[j] = 0
        for i in range(rows):
            row, seen, along = pull[twin, i], normalised[twin, i], _SINGLE(0)
            for j in range(width):
                row[j] = row[j] if seen[j] > 0 else _SINGLE(0)
                along += row[j] * seen[j]
            along, scale = _SINGLE(normalise) * along / _SINGLE(width), scales[twin, i]
            for j in range(width):
                row[j] = (row[j] - along * seen[j]) * scale
                bias[j] += row[j]


@_kernel  # type: ignore[untyped-decorator]
def adam_step(
    weights: Any,
    gradients: Any,
    average: Any,
    first: Any,
    second: Any,
    rate: Any,
    decay: Any,
    smoothing: Any,
    correction: Any,
) -> None:
    """Adam with weight decay. The first moment is left uncorrected, which eases a new start."""
    tiny = _SINGLE(1e-20)  # Keeps the moments of dead units from turning subnormal, and slow.
    for i in range(len(weights)):
        first[i] += _SINGLE(0.1) * (gradients[i] - first[i]) + tiny
        second[i] += _SINGLE(0.001) * (gradients[i] * gradients[i] - second[i]) + tiny
        size = np.sqrt(second[i] * correction) + _SINGLE(1e-7)
        weights[i] -= rate * (first[i] / size + decay * weights[i])
        average[i] += smoothing * (weights[i] - average[i])


@_kernel  # type: ignore[untyped-decorator]
def error_slopes(codes: Any, targets: Any, others: Any, outputs: Any) -> Any:
    """The gradient of the mean loss, where each run of outputs times the code predicts a target.

    It takes the place of `outputs`.
    The first target has half its squared error. The rest have the weight `others`, and
    Huber's loss, since a collision makes outliers.
    """
    twins, rows, count = targets.shape
    size = codes.shape[2]
    for twin in range(twins):
        for i in range(rows):
            code, row = codes[twin, i], outputs[twin, i]
            for k in range(count):
                first, error = np.uint64(k * size), -targets[twin, i, k]
                for j in range(size):
                    error += row[first + np.uint64(j)] * code[j]
                if k:
                    error = min(max(error, _SINGLE(-1)), _SINGLE(1)) * others
                error /= _SINGLE(rows)
                for j in range(size):
                    row[first + np.uint64(j)] = error * code[j]
    return outputs
