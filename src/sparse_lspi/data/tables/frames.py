"""The rows that an agent is asked about, when their numbers are still as a table writes them."""

from datetime import timedelta
from typing import Any

import numpy as np

from sparse_lspi.data.reading import Structure, field_names
from sparse_lspi.data.tables.cells import Column, key_of, with_decimal_mark
from sparse_lspi.data.tables.files import columns_of_frame
from sparse_lspi.data.tables.numerals import NO_VALUE


def plain_columns(frame: Any, structure: Structure, usual: str | None = ".") -> dict[str, Any]:
    """The columns of a data frame that the "dict" `structure` names, read as `read_table` does."""
    table = {c.key: c for c in with_decimal_mark(columns_of_frame(frame), None, usual)}
    found = {name: (table.get(key_of(str(name))), kind) for name, (kind, _, _) in structure[2]}
    return {name: _plain(column, kind) for name, (column, kind) in found.items() if column}


def plain_row(row: Any, structure: Structure) -> dict[str, Any]:
    """One row, with text such as $1,200.50 as a number where `structure` has one."""
    row = row._asdict() if hasattr(row, "_asdict") else row
    cells = {key: row[key] for key in field_names(row)}
    amounts = {key_of(str(name)) for name, (kind, _, _) in structure[2] if kind != "labels"}
    written = {
        key: [cell]
        for key, cell in cells.items()
        if key_of(str(key)) in amounts and _is_written(cell)
    }
    if not written:
        return cells
    # One row cannot show what 1.128 means.
    read = plain_columns(written, structure, usual=None)
    return {k: v for k, v in cells.items() if k not in written} | {k: v[0] for k, v in read.items()}


def _is_written(cell: Any) -> bool:
    if isinstance(cell, str):
        return any(map(str.isdigit, cell)) or cell.strip().casefold() in {"", *NO_VALUE}
    return isinstance(cell, timedelta) or np.shape(cell) == (1,)


def _plain(column: Column, kind: str) -> Any:
    if kind != "labels":
        return column.numbers()
    labels, positions = column.labels(as_text=True)
    return np.array([*labels, None], dtype=object)[positions]
