"""The user's own Python objects in a table: how they reach another process, and what they hold."""

import io
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from sparse_lspi.storage.trees import Encoder

_NOT_THE_USERS = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2]


def pack(table: Any) -> bytes:
    """The table as a message. The user's objects go with their code, which a worker may lack."""
    with _by_value(table):
        return bytes(cloudpickle.dumps(table))


def describe_objects(table: Any) -> bytes:
    """The code and values of the user's objects, the same in every process that defines them."""
    with _by_value(table) as objects:
        _Describer(text := io.BytesIO()).dump(objects)
    return text.getvalue()


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out a class's random id and the file and line of code. Its output is never loaded."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            return tuple, (thing.co_code, thing.co_consts, thing.co_names)
        if isinstance(thing, type) and _users_module(thing):
            members = {
                name: member
                for name, member in vars(thing).items()
                if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
            }
            return str, (thing.__qualname__,), (thing.__bases__, members)
        return super().reducer_override(thing)


@contextmanager
def _by_value(table: Any) -> Iterator[list[Any]]:
    """Gives the user's objects, and has cloudpickle take their modules' code meanwhile."""
    encoder = Encoder()
    encoder.encode(table)
    classes = sorted(filter(_users_module, encoder.classes), key=lambda kind: kind.__qualname__)
    objects = [*encoder.foreign, *classes]
    modules = set(filter(None, map(_users_module, objects)))
    modules -= {sys.modules.get(name) for name in cloudpickle.list_registry_pickle_by_value()}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield objects
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_module(thing: Any) -> ModuleType | None:
    """The module that defines this object, unless it is installed."""
    module = sys.modules.get(getattr(getattr(thing, "unwrapped", thing), "__module__", ""))
    if module is None or not getattr(module, "__file__", None):
        return None if getattr(module, "__spec__", None) else module  # Built in, or a notebook.
    path = Path(str(module.__file__))
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return None if installed or any(map(path.is_relative_to, _NOT_THE_USERS)) else module
