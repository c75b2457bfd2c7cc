"""A store's log as a table, under the name that the docs give it."""

from cbhf.journal.export import read_log

__all__ = ["read_log"]
