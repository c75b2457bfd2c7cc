"""One line for a missing optional dependency."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """A feature was used whose extra is not installed."""


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is missing: install cbhf with the extra "{extra}" '
            f'(in a clone: pip install ".[{extra}]")'
        ) from None
