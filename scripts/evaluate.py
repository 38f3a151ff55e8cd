"""The same as `sparse-lspi evaluate`."""

import sys

from sparse_lspi.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]], prog_name="sparse-lspi")
