import os
import shutil
import subprocess
import sys
from pathlib import Path

import sparse_lspi

CODE = """
import importlib, pathlib, sparse_lspi
for file in pathlib.Path("sparse_lspi").rglob("*.py"):
    if "numba" in (text := file.read_text("utf-8")) or "compiled(" in text:
        importlib.import_module(".".join(file.with_suffix("").parts))
assert pathlib.Path(sparse_lspi.__file__).resolve().is_relative_to(pathlib.Path.cwd())
from sparse_lspi.twice import twice
assert twice(2) == 4
"""


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    source, copy = Path(sparse_lspi.__file__).parent, tmp_path / "sparse_lspi"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "twice.py").write_text(
        "from sparse_lspi.compiling import compiled\n@compiled()\ndef twice(x): return 2 * x"
    )
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        (folder / "__pycache__").touch()  # A file is in the way even for root.
    blocked = str(copy / "__pycache__")
    env = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    subprocess.run([sys.executable, "-c", CODE], env=env, cwd=tmp_path, check=True)
