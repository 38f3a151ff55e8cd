"""How files hold Gymnasium's spaces, and this package's."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from sparse_lspi.envs.labelled import Labels, Number
from sparse_lspi.envs.spaces import ActionRows, NamedBox
from sparse_lspi.storage.registry import register


def _box(cls: type[Box], **parts: Any) -> Box:
    # A bound given as one number would be filled out to any shape that the file claims.
    if not isinstance(parts["low"], np.ndarray):
        raise ValueError(f"the bounds of a {cls.__name__} are missing")
    return cls(**parts)


register("box", Box, "low high shape dtype", build=partial(_box, Box))
register("named-box", NamedBox, "low high shape names dtype", build=partial(_box, NamedBox))
register("action-rows", ActionRows, "low high shape names dtype", build=partial(_box, ActionRows))
register("discrete", Discrete, "n start dtype")
register("multi-discrete", MultiDiscrete, "nvec start dtype")
register("multi-binary", MultiBinary, "n")
register("labels", Labels, "labels")
register("number", Number, "low high fill dtype")
register("tuple-space", Tuple, "spaces")
# Gymnasium keeps the order of pairs, but sorts a mapping.
register("dict-space", Dict, "spaces", build=lambda spaces: Dict(list(spaces.items())))
