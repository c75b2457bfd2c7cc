"""`cbhf review`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cbhf.cli.table_options import NO_OPTIONS, TableOptions


def review(
    file: Path,
    /,
    *,
    out: Path,
    actions: str | None = None,
    from_: Annotated[Path | None, Parameter(name="--from")] = None,
    fallback: str | None = None,
    questions: int | None = None,
    sure: float = 0.95,
    save: Path | None = None,
    table: TableOptions = NO_OPTIONS,
) -> None:
    """Route a file in the terminal, answering only the uncertain rows.

    Parameters
    ----------
    file
        A table: CSV, TSV, Parquet, JSON Lines or xlsx. Rows that have a label in the --label column
        keep it, and teach the bandit.
    out
        The table with action, confidence and chosen_by added: .csv, .tsv or .parquet. Quit when you
        like: the same command goes on from there.
    actions
        Names with commas between them, or @FILE with one on each line.
    from_
        A saved bandit to start from, in place of --actions.
    fallback
        The action for rows that fit no other. It is added to --actions, and the reply n gives it.
    questions
        The most answers to give. By default a tenth of the rows, and at least 5 for each action.
    sure
        A row is not asked about once the belief in one action is this high.
    save
        Where to save the bandit that has learned the answers.
    """
    from rich.console import Console

    from cbhf._support.arguments import count, number
    from cbhf._support.messages import counted
    from cbhf.cli.action_names import action_names
    from cbhf.review.files import ReviewFiles
    from cbhf.review.terminal import Terminal, plain

    if (actions is None) == (from_ is None):
        raise ValueError("give either --actions a,b,c or --from FILE")
    if save and save.resolve() in (file.resolve(), out.resolve()):
        raise ValueError("--save needs a file of its own")
    most = None if questions is None else count("--questions", questions, 0)
    start = from_ or action_names(actions or "")
    files = ReviewFiles(file, out, start, number("--sure", sure, 0, 1), fallback, **table.given())
    console, rows, session = Console(highlight=False), len(files.table.frame), files.review
    for note in files.notes:
        console.print(plain(f"note: {note}", "dim"), soft_wrap=True)
    if session.answers:
        console.print(f"Going on after {counted(session.answered, 'answer')}.")
    most = session.usual_budget if most is None else most
    finished = Terminal(files, most, console).run()
    result = files.write()
    if save:
        session.trained().save(save)
    own = result.filter(chosen_by="bandit")["confidence"].to_numpy()
    line = f"Wrote {counted(rows, 'row')} to {out}: {session.answered:,} answered by you"
    if len(own):
        line += f", {len(own):,} chosen by the bandit with a mean confidence of {own.mean():.2f}"
    console.print(plain(f"\n{line}."), soft_wrap=True)
    if not finished:
        console.print("The same command goes on from here.")
    elif session.next():
        console.print(f"To go on, add --questions with more than {most:,}.")
