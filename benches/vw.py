"""Vowpal Wabbit as the peer: its text format, its own driver, and a loop with the same expert."""

import numpy as np
from sklearn.preprocessing import normalize
from vowpalwabbit import Workspace

import cbhf


def lines(data):
    """Each row's features as VW's text, at unit length."""
    rows = normalize(data.features)
    pairs = [f"{index}:{value:.5g}" for index, value in zip(rows.indices, rows.data, strict=True)]
    return ["| " + " ".join(pairs[a:b]) for a, b in zip(rows.indptr, rows.indptr[1:], strict=False)]


def labels(data):
    return np.split(data.labels.indices, data.labels.indptr[1:-1])


def workspace(actions, options):
    return Workspace(f"--cb_explore {actions} --cb_force_legacy --quiet {options}")


def drive(path, actions, options):
    """One pass of VW's own driver over a file of labelled rows."""
    Workspace(f"--cbify {actions} --cb_force_legacy --quiet -d {path} {options}").finish()


def with_expert(data, text, options, seed, share=0.1, quality=0.9):
    """Online and held-out reward. `text` holds the `lines` of the training and the test rows.

    VW has no gate, so it asks in the first rounds. It plays from the advice, and is taught the
    whole advised set where the reward confirms it. Rows and answers are those that cbhf gets.
    """
    trace = cbhf.simulate(data, gate=f"first:{share}", expert=quality, seed=seed).trace
    model, draws, right = (
        workspace(len(data.actions), options),
        np.random.default_rng(seed),
        labels(data),
    )
    earned = 0
    for row, advice in trace.select("row", "advice").iter_rows():
        line = text[0][row]
        if advice:
            action = advice[draws.integers(len(advice))]
            paid = action in right[row]
            for taught in advice if paid else [action]:
                model.learn(f"{taught + 1}:{-int(paid)}:1 {line}")
        else:
            policy = np.array(model.predict(line))
            action = min(np.searchsorted(policy.cumsum(), draws.random()), len(policy) - 1)
            paid = action in right[row]
            model.learn(f"{action + 1}:{-int(paid)}:{policy[action]} {line}")
        earned += paid
    best = (np.argmax(model.predict(line)) for line in text[1])
    held_out = np.mean([a in each for a, each in zip(best, labels(data.test), strict=True)])
    model.finish()
    return earned / len(trace), held_out
