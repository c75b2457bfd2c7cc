"""Many runs of one policy agent, trained as one stack of networks."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from cbhf import _core
from cbhf._support.extras import needs
from cbhf.data.dataset import Dataset
from cbhf.neural.recipes import PolicyRecipe, check_device
from cbhf.simulation.run import Prepared, Run, prepare, under_preset

Arguments = Mapping[str, Any]
"""Keyword arguments of `cbhf.simulate`."""

LANES = 3
"""On a GPU a stack goes in this many parts, so that one trains while another plays its rounds."""
MOST_RUNS = 256
"""A stack gains no speed past this, and its runs all end together."""
HOST_BYTES = 8 * 10**9
"""What a planned stack may take of the main memory. Of a GPU's free memory it may take half."""


def _shared(arguments: Arguments) -> tuple[PolicyRecipe, int | None] | None:
    """What the runs of a stack must have in common; None for a run that cannot join one."""
    given = arguments.get("preset"), arguments.get("agent", "softmax"), arguments.get("rounds")
    agent, rounds = under_preset(*given)
    return (agent, rounds) if isinstance(agent, PolicyRecipe) and agent.network is None else None


def _features(data: Dataset) -> int:
    """The most features that a run can number: those in use, and one row's that are new."""
    parts = [part.features for part in (data, data.test) if part is not None]
    longest = max(np.diff(part.indptr).max(initial=0) for part in parts)
    return int(min(len(np.unique(data.features.indices)) + longest, data.features.shape[1]))


def _network_bytes(data: Dataset, agent: PolicyRecipe) -> int:
    """One run's weights, their sums of squares, and the temporaries of an update."""
    first = _features(data) * (agent.hidden + 6 * agent.batch)
    width = agent.hidden + 4 * getattr(agent, "memory", 0)
    head = (len(data.actions) + width) * (5 * width + 24 * agent.batch)
    return (first + head) * np.dtype(agent.dtype).itemsize


def _most_runs(data: Dataset, agent: PolicyRecipe, rounds: int | None, device: str) -> int:
    network = _network_bytes(data, agent)
    # Without a test part, each run has its own split of the rows.
    split = 0 if data.test is not None else 8 * (data.features.nnz + data.labels.nnz)
    most = min(MOST_RUNS, HOST_BYTES // (network + split + 120 * (rounds or len(data))))
    if device != "cpu":
        with needs("torch"):
            from cbhf.neural.devices import free_bytes
        most = min(most, free_bytes(device) // 2 // network)
    return max(1, most)


def plan_stacks(data: Dataset, runs: Sequence[Arguments], device: str = "cpu") -> list[list[int]]:
    """Groups of places in `runs` that can share a stack, and fit in memory.

    A run that no stack can take is in no group: any but a built-in policy agent's.

    >>> import cbhf
    >>> runs = [{"agent": "ppo"}, {"agent": "linucb"}, {"agent": "ppo", "gate": "always"}]
    >>> plan_stacks(cbhf.load("demo"), runs)
    [[0, 2]]
    """
    check_device(device)
    alike: dict[tuple[PolicyRecipe, int | None], list[int]] = {}
    for place, arguments in enumerate(runs):
        if shared := _shared(arguments):
            alike.setdefault(shared, []).append(place)
    groups = []
    for (agent, rounds), places in alike.items():
        most = _most_runs(data, agent, rounds, device)
        groups += [part.tolist() for part in np.array_split(places, -(-len(places) // most))]
    return groups


def simulate_stack(
    data: Dataset,
    runs: Sequence[Arguments],
    device: str = "cpu",
    *,
    progress: Callable[[int], object] | None = None,
) -> list[Run]:
    """Play `cbhf.simulate(data, **run)` for each of `runs`, with their networks in one stack.

    The runs share a policy agent's settings and their rounds, and may differ in all else. Each
    `seconds` is an equal share of the stack's time. `progress` is told the rounds done by each.

    >>> import cbhf
    >>> runs = [{"agent": "ppo", "gate": f"periodic:{n}", "rounds": 200} for n in (2, 10)]
    >>> [run.summary["questions"] for run in simulate_stack(cbhf.load("demo"), runs)]
    [100, 20]
    """
    check_device(device)
    if isinstance(runs, Mapping) or not all(isinstance(run, Mapping) for run in runs):
        raise TypeError("runs must be a list of dicts, each of keyword arguments of simulate")
    for place, shared in enumerate(common := [_shared(arguments) for arguments in runs]):
        if shared is None:
            stackable = "ppo, ppo-lstm, reinforce or actor-critic, with no network of your own"
            raise ValueError(f"runs[{place}]: a stack's agent must be {stackable}")
        if shared != common[0]:
            raise ValueError(f"runs[{place}]: its agent or its rounds differ from those of runs[0]")
    if not runs:
        return []
    prepared = [prepare(data, **arguments) for arguments in runs]
    lanes = 1 if device == "cpu" else min(LANES, -(-len(runs) // 16))
    return _play(prepared, device, lanes, progress)


def _play(
    prepared: list[Prepared], device: str, lanes: int, progress: Callable[[int], object] | None
) -> list[Run]:
    """Deal the runs out to lanes, each on its own thread, and report on the slowest."""
    from joblib import cpu_count

    from cbhf.neural.pool import pooled

    data, threads = prepared[0].data, max(1, cpu_count() // lanes)
    features, done, stopping = _features(data), [0] * lanes, threading.Event()

    def play(lane: int) -> list[dict[str, Any]]:
        def note(rounds: int) -> None:
            done[lane] = rounds
            if stopping.is_set():
                raise CancelledError

        jobs = [(p.bandit._core, p.expert, p.plan, p.train, p.test) for p in prepared[lane::lanes]]
        learners = [_core.agent_adapter(job[0]).agent for job in jobs]
        with pooled(learners, features, len(data.actions), device, note) as pool:
            return _core.simulate_stack(jobs, pool, threads)

    with ThreadPoolExecutor(lanes) as executor:
        playing, going = [executor.submit(play, lane) for lane in range(lanes)], True
        try:
            while going:
                ended, left = wait(playing, 0.1, FIRST_EXCEPTION)
                going = bool(left)
                for lane in ended:
                    lane.result()
                if progress:
                    progress(min(done))
        finally:
            stopping.set()
    results = [playing[run % lanes].result()[run // lanes] for run in range(len(prepared))]
    seconds = max(result["summary"]["seconds"] for result in results) / len(results)
    for summary in (result["summary"] for result in results):
        summary.update(seconds=seconds, rounds_per_second=summary["rounds"] / seconds)
    return [ready.finished(result) for ready, result in zip(prepared, results, strict=True)]
