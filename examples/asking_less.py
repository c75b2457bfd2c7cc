"""Draw how a bandit that starts from nothing asks less and less, while its accuracy holds.

The labels play an expert who is always right, and there are no rewards.

    python examples/asking_less.py examples/tickets.csv queue picture.png [--embed]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import cbhf

SEEDS, STRETCHES = 5, 25

file, label, picture, *options = sys.argv[1:]
data = cbhf.read(file, label=label, embed="--embed" in options)
runs = [
    cbhf.simulate(data, gate="accuracy:0.95", expert=1.0, rewards="none", seed=seed).columns
    for seed in range(SEEDS)
]
alone = np.array([~run["asked"] for run in runs])
right = np.array([run["reward"] > 0 for run in runs]) & alone
stretches = np.array_split(np.arange(alone.shape[1]), STRETCHES)
middles = [rounds.mean() for rounds in stretches]
curves = {
    "right, of those it decides alone": [
        right[:, rounds].sum() / alone[:, rounds].sum() if alone[:, rounds].any() else np.nan
        for rounds in stretches
    ],
    "passed to the expert": [1 - alone[:, rounds].mean() for rounds in stretches],
}

figure = Figure(figsize=(8, 3), layout="constrained")
axes = figure.subplots()
for (name, shares), colour in zip(curves.items(), ["#0072b2", "#d55e00"], strict=True):
    axes.plot(middles, shares, color=colour, linewidth=2)
    axes.text(middles[-1], np.nanmax(shares[-8:]) + 0.03, name, color=colour, ha="right", size=12)
axes.set(xlabel="requests", xlim=(0, None), ylim=(0, 1.08))
axes.yaxis.set_major_formatter(PercentFormatter(1))
axes.spines[["top", "right"]].set_visible(False)
axes.grid(axis="y", alpha=0.25)
figure.savefig(picture, dpi=130)
print(f"Asked about {1 - alone.mean():.1%}. Of the rest, {right.sum() / alone.sum():.1%} right.")
