"""Checks that a wheel holds the package, its data and its metadata, and nothing else."""

import sys
import zipfile
from pathlib import Path

names = set(zipfile.ZipFile(sys.argv[1]).namelist())
held = {name for name in names if ".dist-info/" not in name}
source = (path for path in Path("src").rglob("*") if path.suffix in (".py", ".jinja"))
wanted = {path.relative_to("src").as_posix() for path in source}
wanted |= {f"sparse_lspi/recipes/{path.name}" for path in Path("agents").glob("*.toml")}
wanted |= {"sparse_lspi/py.typed"}
if held != wanted:
    sys.exit(f"the wheel lacks {sorted(wanted - held)} and should not hold {sorted(held - wanted)}")
