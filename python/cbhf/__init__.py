"""A contextual bandit that asks a human expert only when it is unsure."""

from cbhf._core import __version__

__all__ = ["__version__"]
