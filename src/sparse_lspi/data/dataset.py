"""Moved to logs.py."""

from sparse_lspi.data.logs import Dataset as Dataset
