"""A data frame, a CSV file or a Parquet file as named columns."""

import csv
import os
from collections.abc import Collection
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.data.tables.cells import LOOKS_NUMERIC, Column, key_of
from sparse_lspi.extras import needs_extra

_TEXT, _PARQUET = (".csv", ".tsv", ".txt"), (".parquet", ".pq")
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"
_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 200
_ROWS_AT_ONCE = 100_000


def is_table(source: Any) -> bool:
    """Whether this is a data frame, or a path that is named like a file of rows and columns."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in _TEXT + _PARQUET + _WORKBOOKS
    return hasattr(source, "columns")


def read_columns(source: Any, landmarks: Collection[str]) -> list[Column]:
    """The columns, without blank rows. A text file's header is the line with most `landmarks`."""
    with needs_extra("tables", "reading a table"):
        import pandas as pd
        import pyarrow as pa

    semicolons = False
    if not isinstance(source, str | os.PathLike):
        if not is_table(source):
            raise TypeError(f"expected a data frame or a file's path, not {type(source).__name__}")
        frame = source if isinstance(source, pd.DataFrame) else pa.table(source).to_pandas()
    elif Path(source).suffix.lower() in _PARQUET:
        with Path(source).open("rb") as file:
            try:
                frame = pd.read_parquet(file)
            except pa.ArrowException as error:
                raise ValueError(f"{source} cannot be read as Parquet: {error}") from error
    elif Path(source).suffix.lower() in _WORKBOOKS:
        raise ValueError(f"{source} is a workbook; save its sheet as 'CSV UTF-8'")
    else:
        try:
            frame, semicolons = _read_text(Path(source), landmarks)
        except UnicodeError as error:
            raise ValueError(f"{source} is not UTF-8 text; save it as 'CSV UTF-8'") from error
        except (csv.Error, pd.errors.ParserError) as error:
            raise ValueError(f"{source} cannot be read as CSV: {str(error).strip()}") from error
        return _columns(frame, semicolons)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return _columns((frame.reset_index(levels) if levels else frame).reset_index(drop=True), False)


def _read_text(path: Path, landmarks: Collection[str]) -> tuple[Any, bool]:
    """The cells as text, by row number, and whether a comma in a number is its decimal mark."""
    import pandas as pd

    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, _LINES_SEARCHED))
        rows = {s: list(csv.reader(lines, delimiter=s, skipinitialspace=True)) for s in _SEPARATORS}
        candidates = [
            (len({*map(key_of, cells)} & {*landmarks}), len(cells), -number, separator, cells)
            for separator in _SEPARATORS
            for number, cells in enumerate(rows[separator])
            if any(cells)
        ]
        if not candidates:
            raise ValueError(f"{path} is empty")
        _, _, back, separator, names = max(candidates)
        file.seek(0)
        with pd.read_csv(
            file,
            sep=separator,
            header=None,
            names=range(len(names) + 1),  # One more, to see rows that are too long.
            skiprows=-back,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            chunksize=_ROWS_AT_ONCE,
        ) as chunks:
            frame = pd.concat(chunks).iloc[1:]
    frame.index, frame.columns = frame.index + 1 - back, [*names, ""]
    for line in frame.index[frame.iloc[:, -1].fillna("").str.strip() != ""][:1]:
        raise ValueError(
            f"row {line} of {path} has more cells than the header has names; put quotes around a "
            f"cell that holds {separator!r}"
        )
    numbers = filter(LOOKS_NUMERIC.fullmatch, chain.from_iterable(rows[separator][1 - back :]))
    return frame, separator == ";" and any("," in number for number in numbers)


def _columns(frame: Any, decimal_comma: bool) -> list[Column]:
    columns = [
        Column.of(str(name).strip(), frame.iloc[:, position], decimal_comma)
        for position, name in enumerate(frame.columns)
    ]
    filled = np.zeros(len(frame), bool)
    for column in columns:
        filled |= ~column.blank
    if not filled.any():
        raise ValueError("the table has no rows below its header")
    columns = [column[filled] for column in columns if column.name or not column.blank.all()]
    keys = [column.key for column in columns if column.name]
    for column in columns:
        if keys.count(column.key) > 1:
            raise ValueError(f"the table has two columns named {column.name!r}; rename one")
    return columns
