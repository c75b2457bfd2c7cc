"""`cbhf run`."""

import json as json_module
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from cbhf.arguments import count
from cbhf.cli.table_options import NO_OPTIONS, Flag, TableOptions
from cbhf.data.wording import shown


def run(
    data: str = "demo",
    /,
    *,
    test: str | None = None,
    agent: str = "softmax",
    gate: str | None = None,
    feedback: str | None = None,
    expert_quality: float = 0.9,
    mistakes: Literal["random", "plausible"] = "random",
    rounds: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    preset: Literal["paper"] | None = None,
    curve: Flag = False,
    baseline: bool = True,
    plot: Path | None = None,
    json: Flag = False,
    table: TableOptions = NO_OPTIONS,
) -> None:
    """Simulate a bandit and its expert on labelled data.

    Parameters
    ----------
    data
        A file, a folder or a name from `cbhf data list`.
    test
        The held-out rows. Without it, a seeded fifth is held out.
    agent
        softmax, linucb, diagonal-linucb, bootstrap-ts, tamer, ppo, ppo-lstm, reinforce,
        actor-critic, ee-net or module:Class. Settings follow a colon, as in linucb:alpha=0.5.
    gate
        budget:SHARE (the default, 0.1), entropy:LAMBDA, periodic:N, random:SHARE, first:SHARE,
        always or never.
    feedback
        teach (the default), ar or rm.
    expert_quality
        How often the simulated expert is right.
    mistakes
        What it says otherwise: random actions, or another row's labels.
    rounds
        By default, one shuffled pass over the training rows.
    seeds
        How many runs to average.
    seed
        The first of their seeds.
    preset
        The paper's settings for the agent, its run length, and ar.
    curve
        Show reward against budget: how many questions are worth paying for.
    baseline
        Also run the same agent with no expert.
    plot
        Draw the result into this .png, .pdf or .svg file.
    json
        Print the result as JSON.
    """
    from cbhf import comparison
    from cbhf.data.catalogue import open_data
    from cbhf.experts import Simulated
    from cbhf.simulation import prepare

    if plot:
        from cbhf import plots

        plots.check_path(plot)
    if curve and gate:
        raise ValueError("--curve tries a range of budgets, so it takes no --gate")
    gate, expert = gate or "budget", Simulated(expert_quality, mistakes=mistakes)
    each_seed = range(count("--seed", seed, 0), seed + count("--seeds", seeds, 1, 100_000))
    dataset = open_data(data, test=test, **table.given())
    settings: dict[str, Any] = {"agent": agent, "feedback": feedback, "expert": expert}
    settings.update(rounds=rounds, preset=preset)

    errors = Console(stderr=True, markup=False, highlight=False, soft_wrap=True, emoji=False)
    with warnings.catch_warnings(record=True) as caught:
        used = prepare(dataset, gate=gate, seed=seed, **settings).bandit.settings
        for note in [*dataset.notes, *(warning.message for warning in caught)]:
            errors.print(shown(f"note: {note}"))
        length = used.horizon or 0
        total = length * seeds * (len(comparison.SHARES) if curve else 1 + baseline)
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task("Simulating", total=total)
            settings["progress"] = lambda done: bar.advance(task, done)
            if curve:
                points = comparison.budget_curve(dataset, each_seed, **settings)
            else:
                gates = {"with the expert": gate, **({"no expert": "never"} if baseline else {})}
                named = {
                    name: comparison.repeat(dataset, each_seed, gate=each, **settings)
                    for name, each in gates.items()
                }

    title = f"{dataset.name}: {used.describe(gate=not curve)}, expert quality {expert_quality:g}"
    if curve:
        result: dict[str, Any] = {"curve": points}
        if plot:
            plots.against_budget(points, title, plot)
    else:
        result = named["with the expert"].summary()
        result["no_expert"] = named["no expert"].summary() if baseline else None
        result["best_fixed"] = comparison.best_fixed_action(dataset, each_seed, length)
        if plot:
            plots.over_time(named, title, plot)
    if json:
        print(json_module.dumps(result, indent=2))
        return
    out = Console(markup=False, highlight=False, emoji=False)
    out.print(shown(title), style="bold", soft_wrap=True)
    spread = f", mean ± sd of {seeds} seeds" * (seeds > 1)
    out.print(f"{length:,} rounds, {len(dataset.actions):,} actions{spread}\n")
    _print_curve(out, points) if curve else _print_comparison(out, result)


def _cell(summary: Mapping[str, Any], key: str, form: str) -> str:
    value, sd = summary.get(key), summary["sd"].get(key)
    return "" if value is None else f"{value:{form}}" + (f" ± {sd:{form}}" if sd else "")


def _table(*headings: str) -> Table:
    table = Table(headings[0], box=None, pad_edge=False)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    return table


def _print_comparison(out: Console, result: Mapping[str, Any]) -> None:
    named = {"with the expert": result, "no expert": result["no_expert"]}
    columns = {k: v for k, v in {**named, "best fixed action": result["best_fixed"]}.items() if v}
    table = _table("", *columns)
    for label, key, form in [
        ("reward a round", "reward", ".3f"),
        ("held-out reward", "held_out", ".3f"),
        ("questions", "questions", ",.0f"),
        ("regret", "regret", ",.0f"),
        ("  when asking", "regret_asked", ",.0f"),
        ("  otherwise", "regret_unasked", ",.0f"),
    ]:
        table.add_row(label, *(_cell(summary, key, form) for summary in columns.values()))
    out.print(table, "")
    records = [record for run in result["runs"] for record in run["experts"].values()]
    if checked := [r for r in records if None not in (r["earns"], r["agent_earns"])]:
        trust, earns, own = (
            sum(record[key] for record in checked) / len(checked)
            for key in ("trust", "earns", "agent_earns")
        )
        out.print(
            f"Trust {trust:.2f}: advice earns {earns:.2f} where the agent would earn {own:.2f}."
        )
    out.print(f"{result['rounds_per_second']:,.0f} rounds/s, {result['window']} at a time.")


def _print_curve(out: Console, points: Sequence[Mapping[str, Any]]) -> None:
    table = _table("budget", "questions", "reward a round", "held-out reward", "gain a question")
    for point in points:
        cells = [("questions", ",.0f"), ("reward", ".3f"), ("held_out", ".3f"), ("gain", "+.2f")]
        table.add_row(f"{point['share']:.0%}", *(_cell(point, *cell) for cell in cells))
    out.print(table, "")
    out.print("Gain: the reward that each question adds, beyond those of the row above.")
    out.print("Raise the budget while that is worth more than a question costs.")
