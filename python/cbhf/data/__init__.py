"""Data sets: from files, tables, arrays and the catalogue."""
