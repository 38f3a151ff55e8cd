"""What the networks are fitted to: values, and how each action changes the observation.

A transition holds one reward but many numbers of physics. Units that must predict those too serve
the values better, and from fewer steps (as in Ota, Oiki, Jha, Mariyama & Nikovski 2020).
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.methods.network.choices import MOST_CHANGE_OUTPUTS
from sparse_lspi.networks.network import Layers, Trainer


def changes(here: Array, there: Array, live: Array, code_size: int) -> Array:
    """Each input's change in units of its spread or, where there are many, some fixed mixtures."""
    change = (there - here) * live[:, None]
    change -= change.mean(axis=0)
    change /= 1.25 * np.abs(change).mean(axis=0) + 1e-6  # A normal variable's standard deviation.
    inputs, most = change.shape[1], MOST_CHANGE_OUTPUTS // code_size
    if inputs > most:
        return np.asarray(change @ np.random.default_rng(0).normal(0, inputs**-0.5, (inputs, most)))
    return np.asarray(change)


class Regression:
    """Fits outputs·code to values, and likewise the outputs of `predictor` to `count` changes.

    That is a second last layer, beside the one of `layers`. Values are fitted as their distance
    from `centre` in `unit`s, so that one step size suits all. `pace` scales that step.
    """

    def __init__(
        self, layers: Layers, predictor: Array, count: int, centre: float, unit: float, pace: float
    ) -> None:
        self._centre, self._unit, self._size = centre, unit, layers[-1].shape[2]
        head, shape = layers[-1].copy(), (*layers[-1].shape[:2], count * self._size)
        if head.any():  # New networks begin at the centre, which may be far from 0.
            head[:, -1, 0] -= centre
        predictor = predictor if predictor.shape == shape else np.zeros(shape)
        self._trainer = Trainer([*layers[:-1], np.dstack([head / unit, predictor])], pace)
        self.latest = self._trainer.latest

    @property
    def fitted(self) -> tuple[tuple[Array, ...], Array]:
        """The layers and the predictor."""
        *hidden, both = self._trainer.layers
        head = both[:, :, : self._size] * self._unit
        head[:, -1, 0] += self._centre
        return (*hidden, head), both[:, :, self._size :]

    def shift(self, amount: float) -> None:
        """Add this to every value."""
        self._centre += amount

    def steps(
        self, z: Array, codes: Array, values: Array, changes: Array, weight: float, samples: Array
    ) -> Iterator[Array]:
        """A step for each entry of `samples`, which holds each twin's rows. Yields the first's."""
        from sparse_lspi.networks.kernels import error_slopes  # Loads numba.

        scaled = (values - self._centre) / self._unit
        codes, targets = (a.astype(np.float32) for a in (codes, np.column_stack([scaled, changes])))
        for rows in samples:
            wanted = codes.take(rows, axis=0), targets.take(rows, axis=0), np.float32(weight)
            self._trainer.step(z.take(rows, axis=0), partial(error_slopes, *wanted))
            yield rows[0]
