"""The same as `sparse-lspi train`."""

import sys

from sparse_lspi.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], prog_name="sparse-lspi")
