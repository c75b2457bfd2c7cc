"""The `cbhf review` table of docs/review.md: python benches/review_quality.py banking77/test.csv

The file has the columns text and category. The true labels stand in for the expert's answers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from cbhf.review.files import ReviewFiles

RUNS = 5


def reviewed(table, at_random, seed):
    """Of the rows left to the bandit: the share that it got right, and its mean confidence."""
    table = table.sample(fraction=1, shuffle=True, seed=seed)
    actions = sorted(set(table["category"]))
    with tempfile.TemporaryDirectory() as folder:
        table.select("text").write_csv(source := Path(folder, "tickets.csv"))
        review = ReviewFiles(source, Path(folder, "routed.csv"), actions, sure=0.95).review
    for number in range(review.usual_budget):
        row = number if at_random else review.next().row
        review.answer(row, [actions.index(table["category"][row])])
    own = review.result().hstack(table).filter(chosen_by="bandit")
    return (own["action"] == own["category"]).mean(), own["confidence"].mean()


if __name__ == "__main__":
    for name, at_random in ("chosen by `cbhf review`", False), ("drawn at random", True):
        runs = [reviewed(pl.read_csv(sys.argv[1]), at_random, seed) for seed in range(RUNS)]
        print("| {} | {:.2f} | {:.2f} |".format(name, *np.mean(runs, axis=0)))
