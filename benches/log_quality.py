"""The tables of docs/logs.md: PYTHONPATH=tests python benches/log_quality.py [DATA ...]

With no data set, how often the intervals hold. With some, what agents learn from a log.
"""

import sys

import numpy as np

import cbhf
from cbhf.agents import Softmax
from logs.shop import best_earns, judged_best
from logs.worlds import earned, exploring, guesses, holds, labelled, logged, verdict

SEEDS, ROUNDS = 200, 1500
AGENTS = ["auto", "softmax", "linucb"]
DATA = labelled()
POLICY, POOR = guesses(DATA, 0.7, seed=1), guesses(DATA, 0.3, seed=2)
EARNS = earned(DATA, POLICY)


def fixed(share):
    def run(seed):
        log, rows = logged(
            DATA, exploring(POOR, share), ROUNDS, seed, floor=share / len(DATA.actions)
        )
        return verdict(log, POLICY[rows]), EARNS.mean(), EARNS.mean()

    return run


def learning(agent, gate):
    def run(seed):
        drawn = np.random.default_rng(seed).integers(len(DATA), size=ROUNDS * 5 // 4)
        played = cbhf.simulate(DATA.take(drawn), agent, gate, seed=seed)  # Holds out a fifth.
        rows, asked = drawn[played.columns["row"]], played.columns["asked"]
        unasked = EARNS[rows[~asked] if asked.any() else ...].mean()
        return verdict(played, POLICY[rows]), unasked, EARNS.mean()

    return run


def shop(top, share):
    def run(seed):
        return judged_best(ROUNDS // top, top, share, seed), truth, truth

    truth = best_earns(top)
    return run


# Each gives a verdict, the truth for its estimates, and the truth for its bounds.
LOGGERS = {
    "uniform": fixed(1.0),
    "fixed, 30% exploration": fixed(0.3),
    "fixed, 1% exploration": fixed(0.01),
    "learning, 30% exploration": learning(Softmax(explore=0.3), "never"),
    "candidates, 30% exploration": shop(1, 0.3),
    "rankings of 3, 50% exploration": shop(3, 0.5),
}


def coverage():
    for name, logger in LOGGERS.items():
        runs = [logger(seed) for seed in range(SEEDS)]
        estimated = [(found, truth) for found, truth, _ in runs if found.dr]
        cells = [f"{len(estimated) / SEEDS:.0%}"]
        for estimator in ("ips", "dr"):
            pairs = [(getattr(found, estimator), truth) for found, truth in estimated]
            cells.append(accuracy(pairs) if len(pairs) > SEEDS / 2 else "")
        cells.append(f"{np.mean([holds(found.bounds, truth) for found, _, truth in runs]):.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def accuracy(pairs):
    """The bias of these estimates, how often their intervals hold, and their mean width."""
    bias = np.mean([one.value - truth for one, truth in pairs])
    held = np.mean([holds(*pair) for pair in pairs])
    width = np.mean([one.high - one.low for one, _ in pairs])
    return f"{bias:+.3f}, {held:.1%}, {width:.2f}"


def warm_start(data):
    def earns(policy):
        return earned(data.test, policy).mean()

    few = np.random.default_rng(0).permutation(len(data))[:300]
    logger = cbhf.Bandit(data.actions, Softmax(explore=0)).fit(data.take(few))
    chances = exploring(logger.assess(data.features).probabilities, 0.2)
    log, _ = logged(data, chances, 2 * len(data), seed=0)
    greedy = logger.assess(data.test.features).probabilities
    print(f"the logger: {earns(greedy):.3f} / {earns(exploring(greedy, 0.2)):.3f}")
    for agent in AGENTS:
        found = cbhf.Bandit(data.actions, agent).fit_log(log).assess(data.test.features)
        best = np.eye(len(data.actions))[[data.actions.index(name) for name in found.best]]
        print(f"{agent}: {earns(best):.3f} / {earns(found.probabilities):.3f}", flush=True)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        warm_start(cbhf.read(path))
    if not sys.argv[1:]:
        coverage()
