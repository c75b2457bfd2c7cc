"""`cbhf fit`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Any

from cbhf._support.atomic import replacing
from cbhf._support.messages import counted, shown, some
from cbhf.cli.log_options import NO_LOG_OPTIONS, LogOptions
from cbhf.cli.printing import print_notes
from cbhf.cli.scorecard import print_scorecard
from cbhf.cli.table_options import NO_CANDIDATES, NO_OPTIONS, CandidateOptions, Flag, TableOptions


def fit(
    data: str,
    /,
    *,
    save: Path,
    test: str | None = None,
    log: Flag = False,
    candidates: Flag = False,
    agent: str = "auto",
    gate: str = "budget",
    feedback: str = "teach",
    fallback: str | None = None,
    seed: int = 0,
    cross_validate: bool = True,
    plot: Path | None = None,
    json: Flag = False,
    table: TableOptions = NO_OPTIONS,
    long: CandidateOptions = NO_CANDIDATES,
    columns: LogOptions = NO_LOG_OPTIONS,
) -> None:
    """Learn from every label, or from a log, save a bandit, and say how much it can do alone.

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
    candidates
        Make a bandit that takes candidates, even though the log's actions have numbers or names.
    agent
        As for `cbhf run`.
    gate
        When the saved bandit asks, such as accuracy:0.95, budget:0.05 or budget:60/day.
    feedback
        How it will use advice: teach, ar or rm.
    fallback
        The action for rows that fit no other. It is added if the data lacks it, and is the right
        one for held-out rows whose label is unknown.
    seed
        The seed of all its random draws.
    cross_validate
        Without --test, score it on five folds of the data, which takes up to five times as long.
    plot
        Draw the score into this .png, .pdf or .svg file.
    json
        Print the result as JSON.
    """
    from cbhf import scorecard
    from cbhf.bandit import Bandit
    from cbhf.data.catalogue import open_data
    from cbhf.data.dataset import Dataset
    from cbhf.journal.stores import is_store
    from cbhf.simulation import comparison

    log = log or is_store(data)
    if log and test:
        raise ValueError("--test needs labels. Score a bandit on a log with cbhf evaluate")
    if not log and (given := [*columns.given(), *["candidates"] * candidates]):
        raise ValueError(f"--{given[0]} applies to a log. Add --log")
    if log and long != NO_CANDIDATES:
        raise ValueError("--round-column applies to data with every candidate's reward, not a log")
    if save.exists() and any(Path(x).exists() and save.samefile(x) for x in (data, test) if x):
        raise ValueError(f"--save: {save} is a file being read. Choose another name")
    settings: dict[str, Any] = {"agent": agent, "gate": gate, "feedback": feedback, "seed": seed}
    settings["fallback"] = fallback
    # A wrong setting or folder is refused now, not after the data has been read and learned.
    Bandit(2, **settings)
    if plot:
        from cbhf.simulation import plots

        plots.check_path(plot)
        if log or long.round_column or not (test or cross_validate):
            raise ValueError("--plot draws the score, which needs labels and --test or folds")

    def new_bandit(rows: Dataset) -> Bandit:
        return Bandit(rows.actions, embed=rows.encoder, **settings)

    def score(rows: Dataset, fitted: Bandit | None = None) -> scorecard.Scorecard | None:
        if rows.rewards is not None:  # A table of rewards has no right and wrong.
            return None
        if rows.test:
            predictions = scorecard.predict(fitted or new_bandit(rows).fit(rows), rows.test)
        elif cross_validate and len(rows) > 1:
            predictions = scorecard.cross_validate(rows, lambda: new_bandit(rows), seed)
        else:
            return None
        return scorecard.Scorecard.of(predictions)

    with replacing(save) as draft:
        card = held_out = without_leaks = None
        if log:
            from cbhf import logs

            rounds = logs.read(data, **columns.given(), **table.given())
            print_notes(rounds.notes)
            if not (candidates or rounds.has_candidates):
                settings |= {"actions": rounds.current_actions, "features": rounds.current_features}
            bandit, count = Bandit(**settings).fit_log(rounds), len(rounds)
        elif (offered := long.read(data, test, table)) is not None:
            print_notes(offered.notes)
            bandit, count = Bandit(**settings).fit(offered), len(offered)
            held_out = None if offered.test is None else comparison.held_out(bandit, offered.test)
        else:
            rows = open_data(data, test=test, **table.given()).without_test_actions()
            print_notes(rows.notes)
            bandit, count = new_bandit(rows).fit(rows), len(rows)
            card, how = score(rows, bandit), "held-out" if rows.test else "cross-validated"
            if card:
                held_out = card.accuracy
            elif rows.test:
                held_out = comparison.held_out(bandit, rows.test)
            if rows.contexts is not None and 0 < len(rows.leaks) < rows.contexts.width:
                honest = score(open_data(data, test=test, **table.ignoring(rows.leaks).given()))
                without_leaks = honest and {"columns": rows.leaks, "held_out": honest.accuracy}
        with draft.open("wb") as file:
            bandit.save(file)

    if plot and card:
        plots.of_scorecard(card, f"{rows.name}: {counted(card.rows, f'{how} row')}", plot)
    takes = bandit.contexts.core.expects
    if bandit.takes_candidates:
        takes += f"; and for each candidate, {bandit.candidate_encoder.core.expects}"
    if json:
        result = {"rows": count, "actions": bandit.actions, "held_out": held_out}
        result |= {"scorecard": {"method": how, **asdict(card)} if card else None}
        result |= {"without_leaks": without_leaks} if without_leaks else {}
        print(dumps({**result, "takes": takes, "saved": str(save)}, indent=2))
        return
    learned = counted(count, "logged round" if log else "round" if long.round_column else "row")
    actions = f", {counted(len(bandit.actions), 'action')}"
    print(f"Learned from {learned}{' of candidates' if bandit.takes_candidates else actions}.")
    print(shown(f"Saved {save}. It takes {takes}."))
    if card:
        measure = f"{how.capitalize()} {card.measure}"
        print(f"\n{measure}: {card.accuracy:.3f}, on {counted(card.rows, 'row')}")
        if without_leaks:
            print(f"{measure} without {some(rows.leaks)}: {without_leaks['held_out']:.3f}")
        print_scorecard(card)
    elif held_out is not None:
        print(f"Held-out reward: {held_out:.3f}")
