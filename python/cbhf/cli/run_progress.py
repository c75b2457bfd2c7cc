"""The progress bar of `cbhf run`."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cbhf.cli.printing import print_notes


@contextmanager
def simulation_progress() -> Iterator[Callable[[float], None]]:
    """Yields a function that moves a progress bar. Meanwhile each warning is printed once."""
    from rich.console import Console
    from rich.progress import Progress

    console, said = Console(stderr=True), set[str]()

    def note(warning: Warning | str, *place: object, **more: object) -> None:
        print_notes({str(warning)} - said)
        said.add(str(warning))

    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        task = bar.add_task("Simulating", total=1)
        yield lambda share: bar.update(task, completed=share)
