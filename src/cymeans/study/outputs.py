"""Writes a study's files: whole or not at all, and never over its input."""

from __future__ import annotations

import functools
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from cymeans.study.reading import Table
from cymeans.study.wording import unused_name

StrPath = str | os.PathLike[str]

_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_NUMBER = (  # or dashes for none
    r"^ *(?:[-+][$€£¥]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?(?:[%€]|°[CF]?)?|-+) *$"
)
_OTHER_FORMATS = (".xls", ".xlsx", ".parquet", ".npy", ".pdf")


def real_path(path: StrPath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def check_outputs(paths: Iterable[StrPath], source: StrPath | None) -> None:
    """Raise unless each path can be written, and is neither the source nor another of them."""
    taken = [] if source is None else [(real_path(source), "it is the input")]
    for path in paths:
        target = real_path(path)
        problems = [why for other, why in taken if _is_same(target, other)]
        exists = target.exists() or os.path.exists(path)  # a pipe has no real path
        if os.fspath(path).endswith(("/", os.sep)) or (exists and not target.is_file()):
            problems.append("it is not an ordinary file")
        if target.suffix.lower() in _OTHER_FORMATS:
            problems.append(f"labels are CSV and reports HTML, not {target.suffix}")
        if not target.parent.is_dir():
            problems.append("its folder does not exist")
        if not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
            problems.append("permission is denied")
        if problems:
            raise ValueError(f"Cannot write {os.fspath(path)!r}: {problems[0]}.")
        taken.append((target, "it is named for two outputs"))


def _is_same(first: Path, second: Path) -> bool:
    return first == second or (first.exists() and second.exists() and first.samefile(second))


def write_outputs(contents: Mapping[StrPath, bytes]) -> None:
    """Write each file beside its place, and move them there once all are complete."""
    drafts = {}
    try:
        for path, content in contents.items():
            target = real_path(path)
            draft = drafts[target] = target.with_name(f".cymeans-{secrets.token_hex(8)}")
            try:
                with draft.open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, draft)
                    file.write(content)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def labelled_csv(table: Table, labels: np.ndarray) -> bytes:
    """The rows as they were written, each with its label."""
    cells = table.cells()
    names = [str(name) for name in cells.columns]
    separator = table.separator if table.separator in (",", ";", "\t", "|") else ","
    header = _fields(pd.Series([*names, unused_name("cluster", names)]), separator)
    columns = [*(column for _, column in cells.items()), pd.Series(labels)]
    # Arrow joins the cells several times as fast as DataFrame.to_csv, and lets threads run.
    with ThreadPoolExecutor() as pool:
        fields = list(pool.map(lambda column: _fields(column, separator), columns))
    rows = _joined(*fields, between=separator)
    text = "\r\n".join([separator.join(header.to_pylist()), *rows.to_pylist(), ""])
    # Without the mark, Excel reads UTF-8 in the machine's own code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _fields(cells: pd.Series, separator: str) -> pa.Array:
    """The cells in CSV, with an apostrophe before each that a spreadsheet would run."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        cells = cells.map(str, na_action="ignore")  # such as the lists and bytes of a Parquet file
    text = pa.array(cells.astype("string[pyarrow]")).cast(pa.large_string()).fill_null("")
    matches = functools.partial(compute.match_substring_regex, text)
    formulas, special = matches(_FORMULA), matches(f'["\r\n{separator}]')
    if compute.any(formulas).as_py():
        formulas = compute.and_not(formulas, matches(_NUMBER))
        text = compute.if_else(formulas, _joined("'", text), text)
    if compute.any(special).as_py():
        quoted = _joined('"', compute.replace_substring(text, '"', '""'), '"')
        text = compute.if_else(special, quoted, text)
    return text


def _joined(*parts: Any, between: str = "") -> pa.Array:
    texts = (
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between)
    )
    return compute.binary_join_element_wise(*texts)
