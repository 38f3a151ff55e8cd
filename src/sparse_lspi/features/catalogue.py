"""The bases that a recipe can name."""

from sparse_lspi.features.automatic import Automatic
from sparse_lspi.features.base import Basis
from sparse_lspi.features.bumps import Bumps
from sparse_lspi.features.concatenate import Concatenate
from sparse_lspi.features.dictionary.basis import Dictionary
from sparse_lspi.features.fourier import Fourier
from sparse_lspi.features.identity import Identity
from sparse_lspi.features.learned.basis import Learned
from sparse_lspi.features.learned.survival import Survival
from sparse_lspi.features.polynomial import Polynomial
from sparse_lspi.features.random_units import RandomFeatures
from sparse_lspi.features.rbf import RBF, RBFGrid
from sparse_lspi.features.tabular import Tabular
from sparse_lspi.features.tiles import TileCoding

BASES: dict[str, type[Basis]] = {
    "automatic": Automatic,
    "bumps": Bumps,
    "concatenate": Concatenate,
    "dictionary": Dictionary,
    "fourier": Fourier,
    "identity": Identity,
    "learned": Learned,
    "polynomial": Polynomial,
    "random": RandomFeatures,
    "rbf": RBF,
    "rbf-grid": RBFGrid,
    "survival": Survival,
    "tabular": Tabular,
    "tiles": TileCoding,
}
