"""The options of ``load_table``, checked."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cymeans._parameters import check_choice, check_count
from cymeans.study.reading.table import quote

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Options:
    encoding: str | None
    na: Mapping[str | None, frozenset[str]]  # None holds the markers of every column
    keep_codes: bool | frozenset[str]
    separator: str | None
    decimal: str | None
    header: int | str | None
    sheet: int | str | None

    @property
    def header_line(self) -> int:
        """The line that the user named, or 0."""
        return self.header if isinstance(self.header, int) else 0

    def markers(self, column: str) -> frozenset[str]:
        return self.na.get(None, frozenset()) | self.na.get(column, frozenset())

    def finds_codes(self, column: str) -> bool:
        if isinstance(self.keep_codes, bool):
            return not self.keep_codes
        return column not in self.keep_codes

    def check_columns(self, names: Collection[str]) -> None:
        kept = () if isinstance(self.keep_codes, bool) else sorted(self.keep_codes)
        for option, named in (("na", self.na), ("keep_codes", kept)):
            for name in named:
                if name is not None and name not in names:
                    shown = ", ".join(map(quote, list(names)[:12]))
                    raise ValueError(
                        f"{option} names the column {name!r}, but the table has {shown}"
                        + (" and more." if len(names) > 12 else ".")
                    )


def check_options(
    encoding: Any = None,
    na: Any = (),
    keep_codes: Any = (),
    separator: Any = None,
    decimal: Any = None,
    header: Any = "auto",
    sheet: Any = None,
) -> Options:
    if encoding is not None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except (LookupError, TypeError):
            raise ValueError(
                f"encoding must be a text encoding such as 'utf-8' or 'cp1251', got {encoding!r}."
            ) from None
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(str(separator), str(separator))
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError(
                f"separator must be one ASCII character, 'tab' or 'space', got {separator!r}."
            )
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","), " or None")
    if header is not None and header != "auto":
        header = check_count(header, "header", 1, "'auto', None or a line number, ")
    if sheet is not None and not isinstance(sheet, str):
        sheet = check_count(sheet, "sheet", 1, "a name or ")
    by_column = {str(k): v for k, v in na.items()} if isinstance(na, Mapping) else {None: na}
    markers = {k: frozenset(m.strip().lower() for m in _texts(v)) for k, v in by_column.items()}
    if not isinstance(keep_codes, bool):
        keep_codes = frozenset(_texts(keep_codes))
    return Options(encoding, markers, keep_codes, separator, decimal, header, sheet)


def _texts(given: Any) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(item) for item in given]
    return [] if given is None else [str(given)]
