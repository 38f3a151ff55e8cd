"""How a run reaches another process, which may be on another machine and another system.

A run is pickled, with its files named by plain text and not by this system's kind of `Path`. A
worker on this machine opens the user's own files, and one in a cluster opens copies.
"""

import importlib.util
import io
import pickle
import sys
from pathlib import Path
from typing import Any

import cloudpickle

from sparse_lspi.data.datasets import Dataset, read_dataset, write_dataset
from sparse_lspi.data.environments import source_file
from sparse_lspi.experiments.running.user_code import UserCode


class Parcel:
    """Packs runs whose fingerprints `code` has taken. Each data set is put in `scratch`, once."""

    def __init__(self, code: UserCode, scratch: Path) -> None:
        self.files = {_address(path): path for path in code.files}
        self._scratch = scratch
        scripts = {name: getattr(module, "__file__", None) for name, module in code.scripts.items()}
        self._fileless = [code.scripts[name] for name, file in scripts.items() if file is None]
        self._modules = (
            sorted(map(_address, code.folders)),
            {name: _address(Path(file)) for name, file in scripts.items() if file},
        )

    def pack(self, run: Any) -> bytes:
        pickler = cloudpickle.Pickler(message := io.BytesIO())
        pickler.persistent_id = self._refer
        pickle.dump(self._modules, message)
        for module in self._fileless:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler.dump(run)
        finally:
            for module in self._fileless:
                cloudpickle.unregister_pickle_by_value(module)
        return message.getvalue()

    def _refer(self, thing: Any) -> tuple[str, ...] | None:
        if isinstance(thing, Dataset):
            if not (path := self._scratch / f"{id(thing)}.npz").exists():
                write_dataset(path, thing)
                self.files[_address(path)] = path
            return "dataset", _address(path)
        if isinstance(thing, Path):
            return ("file", _address(thing)) if thing.is_file() else ("path", thing.as_posix())
        if isinstance(thing, str) and (file := source_file(thing)) and file.is_file():
            return "code", _address(file), thing.rpartition(":")[2]
        return None


def unpack(message: bytes, copies: Path | None) -> Any:
    """The run, with its files in the folder `copies` if it comes from another machine."""

    def resolve(reference: tuple[str, ...]) -> Any:
        kind, address, *name = reference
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
