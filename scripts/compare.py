"""The same as `sparse-lspi compare`."""

import sys

from sparse_lspi.cli import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]], prog_name="sparse-lspi")
