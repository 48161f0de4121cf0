"""Writes a study's files: whole or not at all, and never over its input."""

from __future__ import annotations

import codecs
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cymeans.study.reading import Table
from cymeans.study.wording import unused_name

StrPath = str | os.PathLike[str]

_FORMULA = r"\s*[-+=@]|[\t\r]"
_NUMBER = r" *(?:[-+][.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?%?|-+) *"  # or dashes for none


def real_path(path: StrPath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def check_outputs(paths: Iterable[StrPath], source: StrPath | None) -> None:
    """Raise unless each path can be written, and is neither the source nor another of them."""
    taken = [] if source is None else [(real_path(source), "it is the input")]
    for path in paths:
        target = real_path(path)
        problems = [why for other, why in taken if _is_same(target, other)]
        if os.fspath(path).endswith(("/", os.sep)) or (
            os.path.exists(path) and not target.is_file()
        ):
            problems.append("it is not an ordinary file")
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
    header = _defused(pd.Series([*names, unused_name("cluster", names)]))
    columns = [_defused(cells.iloc[:, index]) for index in range(len(names))]
    rows = pd.concat([*columns, pd.Series(labels, cells.index)], axis=1)
    separator = table.separator if table.separator in (",", ";", "\t", "|") else ","
    # With this line end, a cell that holds either of its characters is quoted.
    text = rows.to_csv(sep=separator, header=list(header), index=False, lineterminator="\r\n")
    # Without the mark, Excel reads UTF-8 in the machine's own code page.
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode(errors="replace")


def _defused(cells: pd.Series) -> pd.Series:
    """With an apostrophe before each cell that a spreadsheet would run as a formula."""
    if cells.dtype.kind in "fiubmM":
        return cells
    text = cells.astype("string[pyarrow]")
    risky = text.str.contains(f"^(?:{_FORMULA})", na=False)
    risky &= ~text.str.contains(f"^{_NUMBER}$", na=False)
    return text.mask(risky, "'" + text) if risky.any() else text
