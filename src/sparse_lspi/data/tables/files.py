"""A data frame, a CSV file or a Parquet file as named columns."""

import csv
import io
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from sparse_lspi.arrays import Array
from sparse_lspi.data.tables.cells import Column, key_of
from sparse_lspi.data.tables.numerals import NO_VALUE, NUMERAL
from sparse_lspi.extras import needs_extra

_TEXT, _PARQUET = (".csv", ".tsv", ".txt"), (".parquet", ".pq")
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zip)$")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
"""A few words among numbers are too little to tell one Windows code page from another."""
_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 200
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Table:
    """The `columns`, the decimal mark that is usual in such a source if any is, and `notes`."""

    columns: list[Column]
    mark: str | None = "."
    notes: tuple[str, ...] = ()


def is_table(source: Any) -> bool:
    """Whether this is a data frame, or a path that is named like a file of rows and columns."""
    if isinstance(source, str | os.PathLike):
        return _suffix(Path(source)) in _TEXT + _PARQUET + _WORKBOOKS
    return hasattr(source, "columns")


def read_columns(
    source: Any, landmarks: Collection[str] = (), encoding: str | None = None
) -> Table:
    """The columns, without blank rows. A text file's header is the line with most `landmarks`."""
    with needs_extra("tables", "reading a table"):
        import babel  # noqa: F401
        import pandas as pd
        import pyarrow as pa

    if not isinstance(source, str | os.PathLike):
        if not is_table(source):
            raise TypeError(f"expected a data frame or a file's path, not {type(source).__name__}")
        return Table(_filled(columns_of_frame(source)))
    if (suffix := _suffix(path := Path(source))) in _WORKBOOKS:
        raise ValueError(f"{source} is a workbook; save its sheet as 'CSV UTF-8'")
    path.stat()  # Libraries would report a missing file in words of their own.
    try:
        return _of_parquet(path) if suffix in _PARQUET else _of_text(path, landmarks, encoding)
    except (csv.Error, pd.errors.ParserError, pa.ArrowException) as error:
        kind = "Parquet" if suffix in _PARQUET else "CSV"
        raise ValueError(f"{source} cannot be read as {kind}: {str(error).strip()}") from error


def _suffix(path: Path) -> str:
    """That of the table's own format. Minari keeps its Parquet files beside a metadata.json."""
    if path.is_dir() and not any(path.glob("**/metadata.json")) and any(path.rglob("*.parquet")):
        return ".parquet"
    return Path(_COMPRESSED.sub("", path.name.lower())).suffix


def _of_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    stored = pq.read_table(path.absolute())
    frame = stored.to_pandas()
    # Arrow forgets a category of numbers, and makes one of the column that parts a folder.
    for column in (stored.schema.pandas_metadata or {}).get("columns", ()):
        if (name := column["name"]) in frame and (column["pandas_type"] == "categorical") != (
            frame[name].dtype == "category"
        ):
            labelled = column["pandas_type"] == "categorical"
            frame[name] = frame[name].astype("category" if labelled else object).infer_objects()
    return Table(_filled(columns_of_frame(frame)))


def columns_of_frame(source: Any) -> list[Column]:
    """Those of a data frame, with its index if named or timed, or of a dict of columns."""
    with needs_extra("tables", "reading a table"):
        import babel  # noqa: F401
        import pandas as pd
        import pyarrow as pa

    foreign = is_table(source) and not isinstance(source, pd.DataFrame)
    frame = pa.table(source).to_pandas() if foreign else pd.DataFrame(source)
    timed = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
    frame = frame.rename_axis("index time") if timed and frame.index.name is None else frame
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return _columns((frame.reset_index(levels) if levels else frame).reset_index(drop=True), True)


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """A text file's content, and the encoding that it had."""
    with needs_extra("tables", "reading a table"):
        from charset_normalizer import from_bytes
        from fsspec.implementations.local import LocalFileSystem
        from fsspec.utils import infer_compression

    try:
        with LocalFileSystem().open(path, compression=infer_compression(path.name)) as file:
            content = file.read()
    except Exception as error:  # Each kind of archive has errors of its own.
        raise ValueError(f"{path} cannot be read: {error}") from error
    allowed = _ENCODINGS if encoding is None else [encoding]
    fitting = from_bytes(
        content, cp_isolation=allowed, threshold=np.inf, preemptive_behaviour=False
    )
    # Its own ranking is made for prose, and takes a UTF-8 minus sign for three letters.
    text = min(
        fitting,
        key=lambda t: ("\0" in str(t)[:4], allowed[0] != t.encoding, "utf" in t.encoding),
        default=None,
    )
    if text is None:
        raise ValueError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; name its "
            f"encoding, as in encoding='cp1251' or --column encoding=cp1251"
        )
    return text.output(), text.encoding


def _of_text(path: Path, landmarks: Collection[str], encoding: str | None) -> Table:
    import pandas as pd

    content, found = _as_utf8(path, encoding)
    guessed = found == "cp1252" and encoding is None
    notes = ["Read the text as Windows-1252; encoding= names another."] * guessed
    content = re.sub(rb"\n```\s*\Z", b"\n", content)  # As copied from a page of Markdown.
    file = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    lines = list(islice(file, _LINES_SEARCHED))
    candidates = [
        (len({*map(key_of, cells)} & {*landmarks}), len(cells), -number, separator, cells)
        for separator in _SEPARATORS
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True)
        )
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
        dtype=object,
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
    if len(frame) > 1 and _are_units(*frame.iloc[:2].fillna("").to_numpy()):
        notes.append(f"Skipped row {frame.index[0]}, which seems to hold units.")
        frame = frame.iloc[1:]
    return Table(
        _filled(_columns(frame, typed=False)), "." if separator == "," else None, tuple(notes)
    )


def _are_units(cells: Array, below: Array) -> bool:
    """Whether a row has no number, but a word or a dash above several."""
    above = [
        cell.strip() for cell, b in zip(cells, below, strict=True) if NUMERAL.fullmatch(b.strip())
    ]
    words = [word for word in above if word.casefold() not in {"", *NO_VALUE - {"-"}}]
    return len(words) > 1 and not any(NUMERAL.fullmatch(cell.strip()) for cell in cells)


def _columns(frame: Any, typed: bool) -> list[Column]:
    return [
        Column.of(str(name).strip(), frame.iloc[:, position], typed)
        for position, name in enumerate(frame.columns)
    ]


def _filled(columns: list[Column]) -> list[Column]:
    filled = np.logical_or.reduce([~column.blank for column in columns])
    if not np.any(filled):
        raise ValueError("the table has no rows below its header")
    columns = [column[filled] for column in columns if column.name or not column.blank.all()]
    keys = [column.key for column in columns if column.name]
    for column in columns:
        if keys.count(column.key) > 1:
            raise ValueError(f"the table has two columns named {column.name!r}; rename one")
    return columns
