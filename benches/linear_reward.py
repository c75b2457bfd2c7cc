"""Prints the tables of rewards in docs/linear-agents.md. Pass the folder of the data sets."""

import sys
from pathlib import Path

import numpy as np

import cbhf

AGENTS = ["linucb", "diagonal-linucb", "bootstrap-ts", "tamer"]
SEEDS = range(3)


def short(*rewards):
    return " / ".join(f"{reward:.2f}".removeprefix("0") for reward in rewards)


def simulated(data, agent, **settings):
    runs = [cbhf.simulate(data, agent, seed=seed, **settings).summary for seed in SEEDS]
    return short(*(np.mean([run[key] for run in runs]) for key in ("reward", "held_out")))


def fitted(data, agent):
    scores = cbhf.Bandit(data.actions, agent).fit(data).assess(data.test.features).scores
    return short(data.test.labels[np.arange(len(scores)), scores.argmax(axis=1)].mean())


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(folder):
    sets = {name: cbhf.read(folder / name) for name in ("scene", "bibtex")}
    sizes = [(0, 1), (0, 100), (0, 0.01), (-1, 0), (5, 6)]
    print_row("agent", *(f"{low} and {high}" for low, high in sizes))
    for agent in AGENTS:
        rewards = [cbhf.Rewards(low=low, high=high) for low, high in sizes]
        cells = (simulated(sets["scene"], agent, gate="never", rewards=each) for each in rewards)
        print_row(f"`{agent}`", *cells)

    print_row("data", "learning from", *(f"`{agent}`" for agent in AGENTS))
    for name, data in sets.items():
        for feedback in ("ar", "teach"):
            cells = (simulated(data, agent, feedback=feedback) for agent in AGENTS)
            print_row(name, f"`{feedback}`", *cells)
        print_row(name, "`fit`", *(fitted(data, agent) for agent in AGENTS))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
