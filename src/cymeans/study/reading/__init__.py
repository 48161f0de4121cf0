"""From a file, a frame or an array to a table of numbers and text, with every decision noted.

A source (``delimited``, ``workbooks``, ``frames``) yields a ``Grid`` of named columns. ``loading``
then takes out the rows that are not data, reads the numbers and removes missing-value codes.
"""

from cymeans.study.reading.loading import load_table, read_table
from cymeans.study.reading.table import Note, Table

__all__ = ["Note", "Table", "load_table", "read_table"]
