"""How a run reaches another process, which may be on another machine and another system.

A run is pickled, with its files named by plain text and not by this system's kind of `Path`. A
worker on this machine opens the user's own files, and one in a cluster opens copies.
"""

import importlib.util
import io
import pickle
import sys
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.data.environments import source_file
from sparse_lspi.processes.user_code import UserCode


class Parcel:
    """Packs runs, with the user's `code` that they need. A data set is put in `scratch`, once."""

    def __init__(self, code: UserCode, scratch: Path) -> None:
        self._code, self._scratch, self._data = code, scratch, list[Path]()

    @property
    def files(self) -> dict[str, Path]:
        return {_address(path): path for path in [*self._code.files, *self._data]}

    def pack(self, run: Any, seed: int | None = None) -> bytes:
        """With a `seed`, each random generator in the run arrives as a new one made from that."""
        scripts = {n: getattr(module, "__file__", None) for n, module in self._code.scripts.items()}
        fileless = [self._code.scripts[name] for name, file in scripts.items() if file is None]
        pickler, generators = cloudpickle.Pickler(message := io.BytesIO()), dict[int, int]()

        def refer(thing: Any) -> Any:
            if seed is not None and isinstance(thing, np.random.Generator):
                return "generator", seed, generators.setdefault(id(thing), len(generators))
            return self._refer(thing)

        pickler.persistent_id = refer
        for module in fileless:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump(run)
        finally:
            for module in fileless:
                cloudpickle.unregister_pickle_by_value(module)
        if len(scripts) < len(self._code.scripts):  # Pickling has met more of the user's code.
            return self.pack(run, seed)
        named = {name: _address(Path(file)) for name, file in scripts.items() if file}
        return pickle.dumps((sorted(map(_address, self._code.folders)), named)) + message.getvalue()

    def _refer(self, thing: Any) -> tuple[str, ...] | None:
        if isinstance(thing, type | FunctionType):
            self._code.fingerprint(thing)
        if isinstance(thing, Dataset):
            if not (path := self._scratch / f"{id(thing)}.npz").exists():
                write_dataset(path, thing)
                self._data.append(path)
            return "dataset", _address(path)
        if isinstance(thing, Path):
            self._code.fingerprint(thing)
            return ("file", _address(thing)) if thing.is_file() else ("path", thing.as_posix())
        if isinstance(thing, str) and (file := source_file(thing)) and file.is_file():
            return "code", _address(file), thing.rpartition(":")[2]
        return None


def unpack(message: bytes, copies: Path | None) -> Any:
    """The run, with its files in the folder `copies` if it comes from another machine."""

    @cache
    def resolve(reference: tuple[Any, ...]) -> Any:
        kind, address, *name = reference
        if kind == "generator":
            return np.random.default_rng(reference[1:])
        path = locate(address, None if kind == "path" else copies)
        if kind == "dataset":
            return read_dataset(path)
        return f"{path}:{name[0]}" if kind == "code" else path

    folders, scripts = pickle.load(stream := io.BytesIO(message))
    for folder in (str(locate(address, copies)) for address in folders):
        if folder not in sys.path:
            sys.path.insert(0 if copies else len(sys.path), folder)
    for name in scripts.keys() - sys.modules.keys():
        spec: Any = importlib.util.spec_from_file_location(name, locate(scripts[name], copies))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    unpickler: Any = pickle.Unpickler(stream)
    unpickler.persistent_load = resolve
    return unpickler.load()


def locate(address: str, copies: Path | None) -> Path:
    return Path(address) if copies is None else copies / address.replace(":", "").lstrip("/")


def _address(path: Path) -> str:
    return path.resolve().as_posix()
