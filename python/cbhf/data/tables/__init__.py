"""Tables: CSV, TSV, Parquet, JSON Lines, xlsx and frames.

`read_table` does it all. Its steps are public too: `open_table` or `read_frame` parses,
`encoder_for` decides how each column is read, and that encoder's `encode` makes the rows.
"""

from cbhf.data.tables.labelled import encoder_for, read_table
from cbhf.data.tables.opening import open_table, read_frame
from cbhf.encoding.cells import numbers_of
from cbhf.encoding.column_names import find_column
from cbhf.encoding.table import Table

__all__ = [
    "Table",
    "encoder_for",
    "find_column",
    "numbers_of",
    "open_table",
    "read_frame",
    "read_table",
]
