"""`cbhf fit`."""

from json import dumps
from pathlib import Path
from typing import Any

from cbhf._support.atomic import replacing
from cbhf._support.messages import counted, shown, some
from cbhf.cli.log_options import NO_LOG_OPTIONS, LogOptions
from cbhf.cli.printing import print_notes
from cbhf.cli.table_options import NO_OPTIONS, Flag, TableOptions


def fit(
    data: str,
    /,
    *,
    save: Path,
    test: str | None = None,
    log: Flag = False,
    agent: str = "auto",
    gate: str = "budget",
    feedback: str = "teach",
    seed: int = 0,
    json: Flag = False,
    table: TableOptions = NO_OPTIONS,
    columns: LogOptions = NO_LOG_OPTIONS,
) -> None:
    """Learn from every label, or from a log, and save a bandit with a fresh budget.

    Parameters
    ----------
    data
        A file, a folder, a name from `cbhf data list`, or a store of `cbhf serve`.
    save
        The file to write, for Bandit.load, `cbhf serve --from` or `cbhf review`.
    test
        Held-out rows to score the bandit on. It does not learn from them.
    log
        DATA is a log of rounds played, with rewards, and has no labels.
    agent
        As for `cbhf run`.
    gate
        When the saved bandit asks, such as budget:0.05 or budget:60/day.
    feedback
        How it will use advice: teach, ar or rm.
    seed
        Of all its random draws.
    json
        Print the result as JSON.
    """
    from cbhf.bandit import Bandit
    from cbhf.data.catalogue import open_data
    from cbhf.data.dataset import Dataset
    from cbhf.journal.sqlite_file import is_store
    from cbhf.simulation import comparison
    from cbhf.simulation.problem import split

    log = log or is_store(data)
    if log and test:
        raise ValueError("--test needs labels. Score a bandit on a log with cbhf evaluate")
    if not log and (given := columns.given()):
        raise ValueError(f"--{next(iter(given))} applies to a log. Add --log")
    if save.exists() and any(Path(x).exists() and save.samefile(x) for x in (data, test) if x):
        raise ValueError(f"--save: {save} is a file being read. Choose another name")
    settings: dict[str, Any] = {"agent": agent, "gate": gate, "feedback": feedback, "seed": seed}
    # A wrong setting or folder is refused now, not after the data has been read and learned.
    Bandit(2, **settings)

    def fitted(rows: Dataset) -> Bandit:
        return Bandit(rows.actions, embed=rows.encoder, **settings).fit(rows)

    with replacing(save) as draft:
        held_out = without_leaks = None
        if log:
            from cbhf import logs

            rounds = logs.read(data, **columns.given(), **table.given())
            print_notes(rounds.notes)
            bandit = Bandit(rounds.current_actions, **settings).fit_log(rounds)
            count = len(rounds)
        else:
            rows = open_data(data, test=test, **table.given()).without_test_actions()
            print_notes(rows.notes)
            bandit = fitted(rows)
            count = len(rows)
            held_out = comparison.held_out(bandit, rows.test) if rows.test else None
            if rows.contexts is not None and 0 < len(rows.leaks) < rows.contexts.width:
                honest = open_data(data, test=test, **table.ignoring(rows.leaks).given())
                _, training, testing = split(honest, seed)
                score = comparison.held_out(fitted(training), testing)
                without_leaks = {"columns": rows.leaks, "held_out": score}
        draft.write_bytes(bandit.to_bytes())

    takes = bandit.contexts.core.expects
    if json:
        result = {"rows": count, "actions": bandit.actions, "held_out": held_out}
        result |= {"without_leaks": without_leaks} if without_leaks else {}
        print(dumps({**result, "takes": takes, "saved": str(save)}, indent=2))
        return
    learned = counted(count, "logged round" if log else "row")
    print(f"Learned from {learned}, {counted(len(bandit.actions), 'action')}.")
    if held_out is not None:
        print(f"Held-out reward: {held_out:.3f}")
    if without_leaks:
        print(f"Held-out reward without {some(rows.leaks)}: {without_leaks['held_out']:.3f}")
    print(shown(f"Saved {save}. It takes {takes}."))
