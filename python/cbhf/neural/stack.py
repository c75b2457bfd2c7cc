"""Many runs of one policy agent, trained as one stack of networks."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from cbhf import _core
from cbhf._support.extras import needs
from cbhf.data.dataset import Dataset
from cbhf.neural.recipes import PolicyRecipe
from cbhf.neural.settings import check_device
from cbhf.simulation.problem import Data, pass_length, problem_of
from cbhf.simulation.run import Prepared, Run, prepare, under_preset

Arguments = Mapping[str, Any]
"""Keyword arguments of `cbhf.simulate`."""

LANES = 3
"""On a GPU a stack is split into this many lanes, so that one trains while another plays."""
MAX_RUNS = 256
"""A larger stack is no faster, and an interruption would lose all of its runs."""
HOST_BYTES = 8 * 10**9
"""The main memory that a planned stack may take. It may also take half a GPU's free memory."""
TRACE_BYTES = 150
"""About what the trace takes for one round."""


def _shared(arguments: Arguments) -> tuple[PolicyRecipe, int | None] | None:
    """What the runs of a stack must have in common; None for a run that cannot join one."""
    given = arguments.get("preset"), arguments.get("agent", "auto"), arguments.get("rounds")
    agent, rounds = under_preset(*given)
    if isinstance(agent, PolicyRecipe) and agent.network is None and agent.objective is None:
        return agent, rounds
    return None


def _features(data: Dataset) -> int:
    """The most features that a run can meet: those in training, plus one held-out row's."""
    parts = [part.features for part in (data, data.test) if part is not None]
    longest = max(np.diff(part.indptr).max(initial=0) for part in parts)
    return int(min(len(np.unique(data.features.indices)) + longest, data.features.shape[1]))


def _network_bytes(data: Dataset, agent: PolicyRecipe) -> int:
    """One run's weights, their sums of squares, and the temporaries of an update."""
    first = _features(data) * (agent.hidden + 6 * agent.batch)
    width = agent.hidden + 4 * getattr(agent, "memory", 0)
    head = (len(data.actions) + width) * (5 * width + 24 * agent.batch)
    return (first + head) * np.dtype(agent.dtype).itemsize


def _runs_that_fit(data: Data, agent: PolicyRecipe, rounds: int | None, device: str) -> int:
    rounds = rounds or pass_length(data)
    if isinstance(data, Dataset):
        # Without a test part, each run has its own split of the rows.
        own_rows = 0 if data.test is not None else 8 * (data.features.nnz + data.labels.nnz)
    else:
        if not isinstance(data := problem_of(data, None, 0).data, Dataset):
            raise ValueError(f"agent {agent.name} needs a fixed list of actions, not candidates")
        own_rows = rounds * (8 * data.features.nnz // len(data) + 16 * len(data.actions))
    network = _network_bytes(data, agent)
    most = min(MAX_RUNS, HOST_BYTES // (network + own_rows + TRACE_BYTES * rounds))
    if device != "cpu":
        with needs("torch"):
            from cbhf.neural.devices import free_bytes
        most = min(most, free_bytes(device) // 2 // network)
    return max(1, most)


def plan_stacks(data: Data, runs: Sequence[Arguments], device: str = "cpu") -> list[list[int]]:
    """Group the runs that can share a stack, so that each group fits in memory.

    Args:
        data: The data that all the runs use.
        runs: The keyword arguments of `cbhf.simulate` for each run.
        device: "cpu", "cuda" or "cuda:N".

    Returns:
        The places in `runs` of each group. Only the runs of built-in policy agents are in a group.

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
        most = _runs_that_fit(data, agent, rounds, device)
        groups += [part.tolist() for part in np.array_split(places, -(-len(places) // most))]
    return groups


def simulate_stack(
    data: Data,
    runs: Sequence[Arguments],
    device: str = "cpu",
    *,
    progress: Callable[[int], object] | None = None,
) -> list[Run]:
    """Play `cbhf.simulate(data, **run)` for each of `runs`, with their networks in one stack.

    Args:
        data: The data that all the runs use.
        runs: The keyword arguments of `cbhf.simulate` for each run. They must share a policy
            agent's settings and their number of rounds, and may differ in everything else.
        device: "cpu", "cuda" or "cuda:N".
        progress: Is called now and then with the number of rounds that every run has played.

    Returns:
        A `Run` for each. Its `seconds` are an equal share of the stack's time.

    Raises:
        ValueError: The runs cannot share a stack, or one of them diverged.

    >>> import cbhf
    >>> runs = [{"agent": "ppo", "gate": f"periodic:{n}", "rounds": 200} for n in (2, 10)]
    >>> [run.summary["questions"] for run in simulate_stack(cbhf.load("demo"), runs)]
    [100, 20]
    """
    finished = []
    for result in try_stack(data, runs, device, progress):
        if isinstance(result, ValueError):
            raise result
        finished.append(result)
    return finished


def try_stack(
    data: Data,
    runs: Sequence[Arguments],
    device: str,
    progress: Callable[[int], object] | None = None,
) -> list[Run | ValueError]:
    """As `simulate_stack`, but a run that diverges gives its error, and the others are kept."""
    check_device(device)
    if isinstance(runs, Mapping) or not all(isinstance(run, Mapping) for run in runs):
        raise TypeError("runs must be a list of dicts, each of keyword arguments of simulate")
    for place, shared in enumerate(common := [_shared(arguments) for arguments in runs]):
        if shared is None:
            stackable = "ppo, ppo-lstm, reinforce or actor-critic, with nothing of your own"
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
) -> list[Run | ValueError]:
    """Deal the runs out to lanes, each on its own thread. Progress is that of the slowest lane."""
    from joblib import cpu_count

    from cbhf.neural.stacked_agent import stacked

    data, threads = prepared[0].problem.data, max(1, cpu_count() // lanes)
    # In an environment, each run has rows of its own.
    features = max(map(_features, {each.problem.data for each in prepared}))
    done, stopping = [0] * lanes, threading.Event()

    def play(lane: int) -> list[dict[str, Any]]:
        def note(rounds: int) -> None:
            done[lane] = rounds
            if stopping.is_set():
                raise CancelledError

        jobs = [each.core_arguments() for each in prepared[lane::lanes]]
        learners = [_core.agent_adapter(job[0]).agent for job in jobs]
        with stacked(learners, features, len(data.actions), device, note) as agent:
            results = _core.simulate_stack(jobs, agent, threads)
            return [result | {"error": agent.error(at)} for at, result in enumerate(results)]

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
    pairs = zip(prepared, results, strict=True)
    return [result["error"] or ready.finished(result) for ready, result in pairs]
