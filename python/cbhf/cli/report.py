"""`cbhf report`: a study's figures and tables."""

from pathlib import Path
from typing import Literal

from cbhf._support.messages import shown
from cbhf.cli.printing import print_notes


def report(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    measure: Literal["held_out", "held_out_sampled", "reward"] | None = None,
    width: float | None = None,
) -> None:
    """Make a study's HTML page, its figures as PNG and PDF, and its tables as CSV and LaTeX.

    Args:
        folder: The results folder of cbhf sweep.
        out: Where to write; by default, into that folder.
        measure: What to compare; by default, the study's own measure.
        width: The width of the figures in inches; by default, the study's own, or 7.
    """
    from cbhf.study.reporting import write_report

    page, gaps = write_report(folder, out, measure, width)
    print_notes(gaps)
    print(shown(f"Wrote {page}, with {page.with_name('figures')} and {page.with_name('tables')}."))
