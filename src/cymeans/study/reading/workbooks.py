"""One sheet of an xlsx workbook as a grid."""

from __future__ import annotations

import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from cymeans.study.reading import limits
from cymeans.study.reading.layout import SAMPLE_ROWS, Row, find_layout, is_blank, unique_names
from cymeans.study.reading.options import Options
from cymeans.study.reading.table import Grid, Note

# What zipfile, the XML parser and openpyxl raise on a broken workbook.
_DAMAGE = (zipfile.BadZipFile, zlib.error, SyntaxError, KeyError, TypeError, EOFError)


def read_workbook(path: Path, options: Options) -> Grid:
    try:
        sheet, notes = _read_sheet(path, options.sheet)
    except _DAMAGE:
        raise ValueError(
            "The file is not an xlsx workbook, or is damaged or protected by a password. "
            "Save it again as .xlsx or CSV."
        ) from None
    sheet = sheet.where(sheet.notna(), "#N/A")  # pandas turns error cells to NaN
    n_rows = min(SAMPLE_ROWS, 20 + 50_000 // max(sheet.shape[1], 1))
    head = sheet.to_numpy()[: n_rows + (options.header if isinstance(options.header, int) else 0)]
    layout = find_layout([Row(i, list(map(str, row))) for i, row in enumerate(head, 1)], options)
    body = sheet.iloc[layout.data[0].line - 1 :]
    filled = (body != "").to_numpy()
    columns = filled.any(axis=0) | [not is_blank(name) for name in layout.names]
    cells = body.loc[filled.any(axis=1), columns]
    names, renamed = unique_names(np.array(layout.names, object)[columns])
    cells = cells.set_axis(names, axis=1)
    frame = cells.where(cells != "", np.nan).infer_objects()
    return Grid(frame, cells.index.to_numpy() + 1, lambda: cells, (*notes, *layout.notes, *renamed))


def _read_sheet(path: Path, wanted: int | str | None) -> tuple[pd.DataFrame, list[Note]]:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_bytes(unpacked, limits.MAX_WORKBOOK_BYTES, "Unpacked, the workbook")
    # openpyxl warns of styles and extensions that it drops, none of which are values.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        path.open("rb") as file,
        pd.ExcelFile(file, engine="openpyxl") as workbook,
    ):
        names = workbook.sheet_names
        listed = ", ".join(map(repr, names))
        for name in _choose(workbook, wanted, listed):
            extent = workbook.book[name]
            n_rows, n_columns = extent.max_row or 0, extent.max_column or 0
            if n_rows * n_columns > limits.MAX_SHEET_CELLS:
                raise ValueError(
                    f"Sheet {name!r} spans {n_rows:,} rows and {n_columns:,} columns and the limit "
                    f"is {limits.MAX_SHEET_CELLS:,} cells. Delete unused ones, or save it as CSV."
                )
            sheet = workbook.parse(name, header=None, dtype=object, na_filter=False)
            if not sheet.empty:
                text = f"Of the sheets {listed}, {name!r} was read. The sheet option picks another."
                return sheet, [Note(text)] * (wanted is None and len(names) > 1)
    raise ValueError(f"The sheet is empty. The workbook has {listed}.")


def _choose(workbook: pd.ExcelFile, wanted: int | str | None, listed: str) -> list[str]:
    names = workbook.sheet_names
    if wanted is None:
        return [name for name in names if workbook.book[name].sheet_state == "visible"]
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    name = wanted if wanted in names else by_position.get(str(wanted))
    if name is None:
        raise ValueError(f"sheet must be one of {listed} or its position from 1, got {wanted!r}.")
    return [name]
