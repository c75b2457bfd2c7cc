"""Times stacks of runs on a GPU: python benches/gpu_stack.py DATA [AGENT ...]

The runs differ in seed, gate, feedback and expert, as those of a study do.
"""

import argparse
import itertools
import os
import time

import torch

import cbhf
from cbhf.neural import simulate_stack


def mixed_runs(count, **shared):
    gates = ["budget:0.1", "entropy:2.5", "entropy:3.5", "entropy:5.0"]
    grid = itertools.product(range(count), gates, ["teach", "ar", "rm"], [0.3, 0.5, 0.7, 0.9])
    keys = ("seed", "gate", "feedback", "expert")
    return [dict(zip(keys, run, strict=True), **shared) for run in itertools.islice(grid, count)]


def measure(data, agent, count, rounds, device="cuda"):
    simulate_stack(data, mixed_runs(count, agent=agent, rounds=64), device)  # Loads the kernels.
    started = time.perf_counter()
    runs = simulate_stack(data, mixed_runs(count, agent=agent, rounds=rounds), device)
    whole, loop = time.perf_counter() - started, sum(run.summary["seconds"] for run in runs)
    rate = f"{count * rounds / loop:>10,.0f} rounds/s"
    print(f"{agent:<13} {count} runs of {rounds:,}: {rate}; loop {loop:.1f} s, all {whole:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a file or a folder")
    parser.add_argument("agents", nargs="*", default=["ppo"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=20_000)
    given = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}")
    data = cbhf.read(given.data)
    for agent in given.agents:
        measure(data, agent, given.runs, given.rounds)
