"""`cbhf label`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from cbhf._support.arguments import count, number
from cbhf._support.messages import counted, shown
from cbhf.cli.llm_options import NO_LLM, LLMOptions, destinations
from cbhf.cli.printing import print_notes
from cbhf.cli.table_options import NO_OPTIONS, TableOptions

if TYPE_CHECKING:
    import polars as pl

    from cbhf.labelling.labeller import Labeller

_WHY_IT_STOPPED = {
    "sure": "No other row is worth a call.",
    "unanswered": "The server turned some calls away. To ask about those rows, run it again.",
    "calls": "To go on, run it again with more --calls.",
    "cost": "Another call might pass --max-cost. To go on, run it again with a higher one.",
}
_MOSTLY_NONE = (
    "most of the model's rows fit no action, and such rows teach the bandit nothing. Add the "
    "actions that are missing, or --fallback other, and choose another --out"
)


def label(
    file: Path,
    /,
    *,
    out: Path,
    actions: str | None = None,
    from_: Annotated[Path | None, Parameter(name="--from")] = None,
    fallback: str | None = None,
    calls: int | None = None,
    max_cost: float | None = None,
    sure: float = 0.95,
    save: Path | None = None,
    llm: LLMOptions = NO_LLM,
    table: TableOptions = NO_OPTIONS,
) -> None:
    """Label a table with few calls of a language model.

    Parameters
    ----------
    file
        A table: CSV, TSV, Parquet, JSON Lines or xlsx. Rows that have a label in the --label column
        keep it, and teach the bandit. Columns left out with --ignore are never sent.
    out
        The table with action, confidence, chosen_by and model added: .csv, .tsv or .parquet. The
        calls are kept in OUT.calls.db, so the same command goes on without paying twice.
    actions
        Names with commas between them, or @FILE with one on each line.
    from_
        A saved bandit to start from, in place of --actions.
    fallback
        The action for rows that fit no other. It is added to --actions.
    calls
        The most calls, those of earlier runs included. By default a tenth of the rows, and at
        least 5 for each action; with --max-cost, as many as that pays for.
    max_cost
        The most to spend, earlier runs included. It needs --llm-prices.
    sure
        A row is not asked about once the belief in one action is this high.
    save
        Where to save the bandit that has learned the answers.
    """
    from cbhf.cli.action_names import action_names
    from cbhf.labelling.calls import Calls
    from cbhf.labelling.labeller import Labeller
    from cbhf.review.table import TableToRoute, check_out

    if len(llm.llm) != 1:
        raise ValueError("give one --llm MODEL")
    if (actions is None) == (from_ is None):
        raise ValueError("give either --actions a,b,c or --from FILE")
    calls_file = out.with_name(f"{out.name}.calls.db")
    if save and save.resolve() in (file.resolve(), out.resolve(), calls_file.resolve()):
        raise ValueError("--save needs a file of its own")
    for folder in {path.resolve().parent for path in (out, save) if path}:
        if not folder.is_dir():
            raise FileNotFoundError(f"the folder {folder} does not exist")
    (model,) = llm.models()
    if max_cost is not None and model.prices is None:
        raise ValueError("--max-cost needs --llm-prices, to know what a call costs")
    most_cost = None if max_cost is None else number("--max-cost", max_cost, 0)
    most = None if calls is None else count("--calls", calls, 0)
    sure = number("--sure", sure, 0, 1)

    if not calls_file.exists():
        check_out(file, out, [])
    source = TableToRoute(file, out, from_ or action_names(actions or ""), fallback, table.given())
    with Calls.open(calls_file) as kept:
        check_out(file, out, kept.written())
        labeller = Labeller(source, kept, model, sure)
        print_notes([*source.notes, *destinations([model])])
        if earlier := labeller.made:
            print_notes([f"going on after {counted(earlier, 'call')}"])
        if most is None:
            most = labeller.review.usual_budget if most_cost is None else earlier + len(source.keys)
        with _progress(labeller, most) as progress:
            stop = labeller.run(most, most_cost, progress)
        result = labeller.write()
    if save:
        labeller.review.trained().save(save)
    print(shown(f"Wrote {counted(len(result), 'row')} to {out}: {_sources(result)}."))
    print(f"{_bill(labeller)} {_WHY_IT_STOPPED[stop]}")
    if result["action"].null_count() > labeller.review.answered:
        print_notes([_MOSTLY_NONE])


@contextmanager
def _progress(labeller: "Labeller", most: int) -> Iterator[Callable[[], None]]:
    """Yields a function that brings a progress bar up to date."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Asking", total=most, completed=labeller.made)

        def update() -> None:
            spent = f" (cost {labeller.cost:.4g})" * bool(labeller.llm.prices)
            bar.update(task, completed=labeller.made, description=f"Asking{spent}")

        yield update


def _sources(result: "pl.DataFrame") -> str:
    from cbhf.labelling.labeller import MODEL_LABELLED

    parts = [f"{len(result.filter(chosen_by=MODEL_LABELLED)):,} {MODEL_LABELLED}"]
    if blank := result["action"].null_count():
        parts[0] += f" ({blank:,} as fitting no action)"
    if given := len(result.filter(chosen_by="file")):
        parts.append(f"{given:,} labelled in the file")
    if len(own := result.filter(chosen_by="bandit")["confidence"].to_numpy()):
        parts.append(
            f"{len(own):,} chosen by the bandit with a mean confidence of {own.mean():.2f}"
        )
    return ", ".join(parts)


def _bill(labeller: "Labeller") -> str:
    usage = labeller.llm.usage
    line = counted(labeller.made, "call") + " in all"
    line += f", at a cost of {labeller.cost:.4g}." if labeller.llm.prices else "."
    if failed := usage.calls - usage.outcomes["answered"] - usage.outcomes["none"]:
        line += f" In this run, {counted(failed, 'call')} gave no answer."
    return line
