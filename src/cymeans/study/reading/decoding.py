"""A text file's bytes as UTF-8, with one kind of line end."""

from __future__ import annotations

import codecs

import charset_normalizer

from cymeans.study.reading.table import Note

_ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "cp1252": "Windows-1252",
    "gb18030": "GB18030",
}
_OTHER_FORMATS = {
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save it as .xlsx or CSV",
    b"\xd0\xcf\x11\xe0": "an old or protected Excel workbook. Save it as .xlsx or CSV",
    b"%PDF": "a PDF document. Export its table as CSV",
}


def decode(raw: bytes, encoding: str | None) -> tuple[bytes, list[Note]]:
    for signature, advice in _OTHER_FORMATS.items():
        if raw.startswith(signature):
            raise ValueError(f"The file is {advice}.")
    notes: list[Note] = []
    if encoding or not raw.isascii() or b"\0" in raw:
        raw = _as_utf8(raw, encoding, notes)
    data = raw.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    if b"\0" in data:  # padding; pandas would end the cell there
        data = data.replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return (data if data.endswith(b"\n") else data + b"\n"), notes


def _as_utf8(raw: bytes, encoding: str | None, notes: list[Note]) -> bytes:
    if encoding is None:
        matches = charset_normalizer.from_bytes(raw, cp_isolation=list(_ENCODINGS))
        if not matches:
            raise ValueError(
                "The file is not text in UTF-8, UTF-16, Windows-1252 or GB18030. "
                "If it is text, name its encoding with the encoding option."
            )
        # "°C" and "ão" are also Chinese characters, which best() would prefer in a tie.
        encoding = min(matches, key=lambda m: (m.chaos, m.encoding == "gb18030")).encoding
        if encoding == "utf_8":
            return raw
        text = f"The file was decoded as {_ENCODINGS[encoding]}."
        notes.append(Note(f"{text} If names look garbled, set the encoding option."))
    try:
        return raw.decode(encoding).encode()
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text ({error}). Set another encoding."
        ) from None
