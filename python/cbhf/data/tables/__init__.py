"""Tables: CSV, TSV, Parquet, JSON Lines, xlsx and frames.

`read_table` does it all. Its steps are public too: `open_table` or `read_frame` parses,
`encoder_for` decides how each column is read, and that encoder's `encode` makes the rows.
"""

from cbhf.data.tables.cells import numbers_of
from cbhf.data.tables.columns import encoder_for
from cbhf.data.tables.labelled import read_table
from cbhf.data.tables.opening import open_table, read_frame
from cbhf.data.tables.table import Table, find_column

__all__ = [
    "Table",
    "encoder_for",
    "find_column",
    "numbers_of",
    "open_table",
    "read_frame",
    "read_table",
]
