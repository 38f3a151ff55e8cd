"""Checks on the size of a basis, made before any of it is built."""

from sparse_lspi.features.base import Sample
from sparse_lspi.limits import require_memory

_FEWEST_USEFUL_ROWS = 1000
_BYTES_PER_SPARSE_FEATURE = 1000  # Its name, and its entries in the vectors of a few actions.
_PAST_COUNTING = 10**18
_FEWER = "ask for fewer, or choose fewer columns"


def require_dense_fit(basis: object, features: int, sample: Sample) -> None:
    """Refuse dense features when neither their Gram matrix nor a batch of them would fit."""
    rows = min(features, max(len(sample.x), _FEWEST_USEFUL_ROWS))
    _require_fit(basis, features, 8 * rows, _FEWER)


def require_sparse_fit(basis: object, features: int, advice: str = _FEWER) -> None:
    """Refuse sparse features when their weights and names would not fit."""
    _require_fit(basis, features, _BYTES_PER_SPARSE_FEATURE, advice)


def _require_fit(basis: object, features: int, bytes_each: int, advice: str) -> None:
    counted = min(features, _PAST_COUNTING)
    require_memory(
        counted * bytes_each,
        f"{type(basis).__name__} with {'over ' * (features > counted)}{counted:,} features",
        advice,
    )
