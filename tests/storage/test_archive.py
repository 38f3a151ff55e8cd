import io
import json
import zipfile

import numpy as np
import pytest

from sparse_lspi import limits
from sparse_lspi.storage import archive
from sparse_lspi.storage.archive import read_archive, replacing, write_archive

TREE = {"weights": np.asfortranarray(np.arange(600.0).reshape(20, 30)), "name": "été"}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "tree", "test", TREE)
    return tmp_path / "tree"


def repack(path, compression=zipfile.ZIP_STORED, **members):
    with zipfile.ZipFile(path) as old:
        contents = {name.removesuffix(".npy"): old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in (contents | members).items():
            new.writestr(f"{name}.npy", content)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def described(tree):
    text = json.dumps({"kind": "test", "format_version": archive.FORMAT_VERSION, "tree": tree})
    return npy(np.frombuffer(text.encode(), np.uint8))


@pytest.mark.parametrize("mapped", [False, True])
def test_a_tree_comes_back_from_memory_or_mapped(path, monkeypatch, mapped):
    monkeypatch.setattr(archive, "_MAPPED_FROM_BYTES", 1000 if mapped else 10**6)
    read = read_archive(path, "test")
    np.testing.assert_equal(read, TREE)
    assert isinstance(read["weights"], np.memmap) == mapped


def test_numpy_alone_opens_the_file(path):
    with np.load(path, allow_pickle=False) as arrays:
        assert json.loads(arrays["json"].tobytes())["format_version"] == archive.FORMAT_VERSION
        np.testing.assert_array_equal(arrays["weights"], TREE["weights"])


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(path):
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    np.testing.assert_equal(read_archive(path, "test"), TREE)
    assert list(path.parent.iterdir()) == [path]


def test_a_file_of_another_kind_is_named(path):
    with pytest.raises(ValueError, match="is a sparse-lspi test file, not the agent file"):
        read_archive(path, "agent")


def test_a_compressed_copy_opens_if_it_fits_in_memory(path, monkeypatch):
    repack(path, zipfile.ZIP_DEFLATED, more=npy(TREE["weights"]))
    np.testing.assert_equal(read_archive(path, "test"), TREE)
    monkeypatch.setattr(limits, "MEMORY_LIMIT", 1.5 * TREE["weights"].nbytes)
    with pytest.raises(ValueError, match="compressed arrays would need"):
        read_archive(path, "test")


def test_an_array_that_claims_to_be_enormous_is_not_allocated(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    repack(path, weights=file.getvalue() + bytes(64))
    with pytest.raises(ValueError, match=r"claims a float64 array of shape \(1000000, 1000000\)"):
        read_archive(path, "test")


def test_a_space_that_claims_to_be_enormous_is_not_allocated(path):
    box = {"low": 0, "high": 1, "shape": [10**6, 10**6], "dtype": "float64"}
    repack(path, json=described({"type": "box", "fields": box}))
    with pytest.raises(ValueError, match="bounds of a Box are missing"):
        read_archive(path, "test")


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_a_pickle_is_never_opened(path):
    marker = path.with_name("ran")
    repack(path, weights=npy(np.array([Trap(marker)])))
    with pytest.raises(ValueError, match="damaged"):
        read_archive(path, "test")
    assert not marker.exists()


@pytest.mark.parametrize("name", ["unheard", "pathlib.Path", "Recipe"])
def test_only_the_stored_classes_can_be_built(path, name):
    repack(path, json=described({"type": name, "fields": {}}))
    with pytest.raises(ValueError, match=f"this release has no {name}"):
        read_archive(path, "test")
