"""The methods, and the choice between them. A new one is one file, and one line here."""

from collections.abc import Sequence
from dataclasses import replace

from sparse_lspi.data.transitions import Transitions
from sparse_lspi.features.base import FeatureMap, Sample
from sparse_lspi.features.concatenate import SideBySide
from sparse_lspi.features.layouts.layout import Layout
from sparse_lspi.methods.base import Method
from sparse_lspi.methods.linear import Linear
from sparse_lspi.methods.network.method import Network
from sparse_lspi.methods.survival import Surviving
from sparse_lspi.methods.table.method import Table

METHODS: list[type[Method]] = [
    Surviving,
    Network,
    Table,
    Linear,
]
"""The first that suits some features serves them."""


def method_for(layout: Layout, batches: Sequence[Transitions]) -> type[Method]:
    return next(method for method in METHODS if method.suits(layout, batches))


def trained(features: FeatureMap, sample: Sample) -> FeatureMap:
    """The features after any training that a method has for them."""
    if isinstance(features, SideBySide):
        return replace(features, parts=tuple(trained(part, sample) for part in features.parts))
    for method in METHODS:
        features = method.train(features, sample)
    return features
