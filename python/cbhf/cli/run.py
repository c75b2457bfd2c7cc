"""`cbhf run`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from cbhf._support.arguments import count
from cbhf._support.messages import counted, shown, some
from cbhf.cli.printing import print_notes, print_table
from cbhf.cli.run_progress import simulation_progress
from cbhf.cli.scorecard import print_scorecard
from cbhf.cli.table_options import (
    NO_CANDIDATES,
    NO_OPTIONS,
    CandidateOptions,
    Columns,
    Flag,
    TableOptions,
)

_MEASURES = {
    "reward": ("online reward", ".3f"),
    "reward_alone": ("  when alone", ".3f"),
    "held_out": ("held-out reward", ".3f"),
    "questions": ("questions", ",.0f"),
    "pseudo_regret": ("regret", ",.0f"),
    "pseudo_regret_asked": ("  when asking", ",.0f"),
    "pseudo_regret_unasked": ("  otherwise", ",.0f"),
    "gain": ("gain a question", "+.2f"),
}


def run(
    data: str = "demo",
    /,
    *,
    test: str | None = None,
    agent: str = "auto",
    gate: str | None = None,
    feedback: str | None = None,
    expert_quality: float = 0.9,
    mistakes: Literal["random", "plausible"] = "random",
    expert: str | None = None,
    expert_column: Columns = (),
    from_: Annotated[Path | None, Parameter(name="--from")] = None,
    rewards: str | None = None,
    order: Literal["shuffled", "file"] = "shuffled",
    rounds: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    preset: Literal["paper"] | None = None,
    curve: Flag = False,
    baseline: bool = True,
    plot: Path | None = None,
    json: Flag = False,
    table: TableOptions = NO_OPTIONS,
    long: CandidateOptions = NO_CANDIDATES,
) -> None:
    """Simulate a bandit and its expert on labelled data, or in an environment.

    Parameters
    ----------
    data
        A file, a folder, a name from `cbhf data list`, or an environment: linear, logistic,
        nonlinear, bilinear or module:Class. Its settings follow a colon, as in linear:noise=0.1.
    test
        The held-out rows. Without it, a seeded fifth is held out.
    agent
        auto, softmax, kernel, linucb, diagonal-linucb, bootstrap-ts, tamer, epsilon-greedy, lints,
        squarecb, ppo, ppo-lstm, reinforce, actor-critic, ee-net, neural-ucb, neural-ts or
        module:Class. Settings follow a colon, as in linucb:alpha=0.5.
    gate
        budget:SHARE (the default, 0.1), accuracy:TARGET, entropy:LAMBDA, periodic:N, random:SHARE,
        first:SHARE, always or never.
    feedback
        teach (the default), ar or rm.
    expert_quality
        How often the simulated expert is right.
    mistakes
        What it says otherwise: random actions, or another row's labels.
    expert
        Another expert in its place, such as simulated:0.8,delay=50 or panel:[0.95,0.6], or
        module:function.
    expert_column
        Replay the answers in this column of a table instead, and show accuracy against cost. For
        several experts, give each a price: gpt35=0.1,gpt4=1. The label column is one who is always
        right. Without --gate, a range of budgets is tried.
    from_
        With --expert-column, a saved bandit to start from, as `cbhf fit` writes.
    rewards
        Which rewards the bandit gets: all, none, or settings such as delay=500,arrive=0.5. By
        default all; with --expert-column, none.
    order
        Shuffle the rows, or play them in the file's order and hold out the last ones.
    rounds
        By default, one pass over the training rows, or 10,000 rounds of an environment.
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
    from cbhf.data.dataset import Dataset
    from cbhf.experts import Simulated, as_expert
    from cbhf.simulation import comparison

    if plot:
        from cbhf.simulation import plots

        plots.check_path(plot)
    if curve and gate:
        raise ValueError("--curve tries a range of budgets, so it takes no --gate")
    each_seed = range(count("--seed", seed, 0), seed + count("--seeds", seeds, 1, 100_000))
    if expert_column:
        simulated = expert or (expert_quality, mistakes) != (0.9, "random")
        is_other_data = test or long != NO_CANDIDATES
        if simulated or is_other_data or preset or rewards not in (None, "none", "all"):
            raise ValueError(
                "--expert-column replays the whole table as it was recorded. So it takes no other "
                "expert, --test, --round-column or --preset, and its --rewards are all or none"
            )
        from cbhf.cli.recorded import run_recorded
        from cbhf.simulation.recorded import Replay

        replay = Replay(each_seed, order, rounds, rewards == "all", gate, baseline)
        settings = {"agent": None if agent == "auto" else agent, "feedback": feedback}
        return run_recorded(data, expert_column, from_, settings, table, replay, plot, json)
    if from_:
        raise ValueError(
            "--from needs --expert-column. For a perfect expert, name the label column"
        )
    if expert and (expert_quality, mistakes) != (0.9, "random"):
        raise ValueError("--expert replaces --expert-quality and --mistakes, so give it alone")
    adviser = as_expert(expert or Simulated(expert_quality, mistakes=mistakes))
    parts = agent, gate or "budget", feedback, adviser
    setting = comparison.Setting.of(*parts, rounds, preset, rewards, order)
    dataset, name, actions, is_environment = _opened(data, test, table, long)
    print_notes(() if is_environment else dataset.notes)
    title = f"{name}: {setting.describe(gate=not curve)}"
    assumed = setting.rewards.in_words()
    card = None
    with simulation_progress() as progress:
        if curve:
            points = comparison.budget_curve(dataset, setting, each_seed, progress)
            result: dict[str, Any] = {"curve": points}
        else:
            result, repeats = comparison.beside_baselines(
                dataset, setting, each_seed, progress, no_expert=baseline
            )
            card = repeats[0].scorecard
            result["scorecard"] = asdict(card) if card else None
            # Columns that give the label away will be missing, or differ, in live use.
            leaks = list(dataset.leaks) if isinstance(dataset, Dataset) else []
            if leaks and dataset.contexts is not None and len(leaks) < dataset.contexts.width:
                honest = _opened(data, test, table.ignoring(leaks), long)[0]
                summary, _ = comparison.beside_baselines(
                    honest, setting, each_seed, progress, no_expert=False
                )
                measures = {key: summary[key] for key in ("reward", "held_out")}
                result["without_leaks"] = {"columns": leaks, **measures}

    # The figure comes first, because printing ends the command if the reader has left.
    if plot and curve:
        plots.against_budget(points, f"{title}; {assumed}", plot)
    elif plot:
        plots.over_time(repeats, f"{title}; {assumed}", plot)
    if json:
        print(dumps(result | {"rewards": vars(setting.rewards), "order": order}, indent=2))
        return
    length = counted((points[0] if curve else result)["rounds"], "round")
    length += " in the file's order" * (order == "file" and not is_environment)
    spread = f", mean ± sd of {seeds} seeds" * (seeds > 1)
    print(f"{shown(title)}\n{length}, {actions}{spread}")
    hint = " If you have none, pass --rewards none." * (not str(setting.rewards))
    print(f"Assumed: {assumed}.{hint}\n")
    if curve:
        _print_curve(points)
    else:
        words = {"regret": "pseudo-regret"} if is_environment else {}
        _print_comparison(result, {"reward": card.measure} if card else words)
    if card:
        print(f"\nOn {counted(card.rows, 'held-out row')}{f', with seed {seed}' * (seeds > 1)}:")
        print_scorecard(card)


def _opened(
    data: str, test: str | None, table: TableOptions, long: CandidateOptions
) -> tuple[Any, str, str, bool]:
    """The data set or the environment, its name, its choices in words, and which of them it is."""
    from cbhf.data.catalogue import open_data
    from cbhf.environments import as_environment, names_an_environment
    from cbhf.simulation.problem import problem_of

    if not names_an_environment(data):
        dataset = long.read(data, test, table) or open_data(data, test=test, **table.given())
        return dataset, dataset.name, _choices(dataset), False
    if test or table.given() or long != NO_CANDIDATES:
        raise ValueError(f"{data} is an environment, so it takes no --test and no table's options")
    environment = as_environment(data)
    return environment, data, _choices(problem_of(environment, 1, 0).data), True


def _choices(data: Any) -> str:
    if hasattr(data, "actions"):
        return counted(len(data.actions), "action")
    return f"{counted(round(data.sizes.mean()), 'candidate')} a round"


def _cell(summary: Mapping[str, Any], key: str) -> str:
    value, sd, form = summary.get(key), summary["sd"].get(key), _MEASURES[key][1]
    return "" if value is None else f"{value:{form}}" + (f" ± {sd:{form}}" if sd else "")


def _print_comparison(result: dict[str, Any], words: dict[str, str]) -> None:
    """Print the setting beside its baselines. `words` replace others in the measures' names."""
    from cbhf.simulation.comparison import NAMES, mean_trust

    summaries = result, result["no_expert"], result["best_fixed"]
    fixed = "random pick" if result["best_fixed"]["action"] is None else "best fixed action"
    columns = {k: v for k, v in zip([*NAMES, fixed], summaries, strict=True) if v}
    rows = [
        [
            " ".join(words.get(word, word) for word in name.split(" ")),
            *(_cell(summary, key) for summary in columns.values()),
        ]
        for key, (name, _) in _MEASURES.items()
        if key in result
    ]
    print_table(["", *columns], rows, counts=range(1, 4))
    print()
    if honest := result.get("without_leaks"):
        scored = "" if honest["held_out"] is None else f", held-out reward {honest['held_out']:.3f}"
        print(shown(f"Without {some(honest['columns'])}: reward {honest['reward']:.3f}{scored}."))
    if trust := mean_trust(result):
        print("Trust {:.2f}: advice earns {:.2f} where the agent would earn {:.2f}.".format(*trust))
    print(f"{result['rounds_per_second']:,.0f} rounds/s, {result['window']} at a time.")


def _print_curve(points: Sequence[Mapping[str, Any]]) -> None:
    keys = "questions", "reward", "held_out", "gain"
    rows = [[f"{point['share']:.0%}", *(_cell(point, key) for key in keys)] for point in points]
    print_table(["budget", *(_MEASURES[key][0] for key in keys)], rows, counts=range(1, 5))
    print("\nGain: the reward that each question adds, beyond those of the row above.")
    print("Raise the budget while that is worth more than a question costs.")
