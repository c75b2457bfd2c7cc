"""`cbhf run --expert-column`: recorded answers, and accuracy against cost."""

from collections.abc import Mapping, Sequence
from json import dumps
from pathlib import Path
from typing import Any

from cbhf._support.messages import counted, shown
from cbhf.cli.llm_options import prices
from cbhf.cli.printing import print_notes, print_table
from cbhf.cli.run_progress import simulation_progress
from cbhf.cli.table_options import TableOptions
from cbhf.data.read import chosen
from cbhf.labelling.recordings import read_recording
from cbhf.simulation.recorded import Replay


def run_recorded(
    data: str,
    columns: Sequence[str],
    start: Path | None,
    settings: dict[str, Any],
    table: TableOptions,
    replay: Replay,
    plot: Path | None,
    json: bool,
) -> None:
    """Replay a table's recorded answers, and print and draw the result."""
    recording = read_recording(
        data, expert_columns(columns), start, chosen(settings), table.given()
    )
    print_notes(recording.notes)
    with simulation_progress() as progress:
        result = replay.against_cost(recording, progress)
    experts = ", ".join(f"{name} at {recording.price(name):g}" for name in recording.prices)
    rewards = "a reward for every round" if replay.rewards else "no rewards"
    title = f"{recording.name}: recorded answers, {experts}; {rewards}"
    if plot:
        from cbhf.simulation.recorded_plot import against_cost

        against_cost(result, title, plot)
    if json:
        print(dumps(result, indent=2))
    else:
        _print_costs(title, result, len(replay.seeds))


def expert_columns(given: Sequence[str]) -> dict[str, Any]:
    """Each expert's price, by the name of their column. A lone expert's is 1 by default.

    >>> expert_columns(["gpt4"]), expert_columns(["small=0.1", "large=1"])
    ({'gpt4': 1.0}, {'small': 0.1, 'large': 1.0})
    """
    text = ",".join(given)
    return prices(text if "=" in text or "," in text else f"{text}=1", "--expert-column")


def _print_costs(title: str, result: Mapping[str, Any], seeds: int) -> None:
    """Print what `Replay.against_cost` gives."""
    rounds, experts = result["rounds"], list(result["every_row"])
    spread = f", mean ± sd of {seeds} seeds" * (seeds > 1)
    print(f"{shown(title)}\n{counted(rounds, 'round')}{spread}\n")
    rows = [
        [
            point["gate"],
            _money(point["cost"]),
            _accuracy(point),
            *(f"{point['questions'][expert] / rounds:.1%}" for expert in experts),
        ]
        for point in result["curve"]
    ]
    header = ["gate", "cost", "accuracy", *experts]
    if result["alone"]:
        header.append("best alone")
        for row, point in zip(rows, result["curve"], strict=True):
            row.append(_best_alone(result, point))
    print_table(header, rows, counts=range(1, 3 + len(experts)))
    print("\nUnder each expert's name is the share of the rows that they were asked about.")
    for expert, whole in result["every_row"].items():
        line = f"accuracy {whole['accuracy']:.3f} at a cost of {_money(whole['cost'])}"
        print(shown(f"Asking {expert} about every row: {line}."))


def _best_alone(result: Mapping[str, Any], point: Mapping[str, Any]) -> str:
    """The most that one expert achieves under the same gate, or for no more money."""
    rivals = [
        (rival["accuracy"], expert)
        for expert, curve in result["alone"].items()
        for rival in (*curve, result["every_row"][expert])
        if rival.get("gate") == point["gate"] or 0 < rival["cost"] <= point["cost"]
    ]
    return "{:.3f} {}".format(*max(rivals)) if rivals else ""


def _accuracy(point: Mapping[str, Any]) -> str:
    return f"{point['accuracy']:.3f}" + (f" ± {point['sd']:.3f}" if point["sd"] else "")


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"
