"""What policies would have earned in the rounds of a log."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf._support.arguments import count, number
from cbhf.logs.estimators import Estimator, Rewards, Sample
from cbhf.logs.intervals import Moments
from cbhf.logs.log import Log
from cbhf.logs.policies import named, policy_for
from cbhf.logs.results import Estimate, Evaluation, Verdict
from cbhf.logs.sampling import modelled_samples, plain_sample
from cbhf.logs.sources import read
from cbhf.logs.support import Support
from cbhf.logs.verdict import verdict_of

Range = tuple[float, float]

MAX_CELLS = 20_000_000_000
"""Each action is scored in each round, so time grows as their product."""

_TRAINED = "This policy has learned from rounds of this log, so it would look better than it is."
_REMEDY = "Judge it on later rounds (--skip), or pass --in-sample to see the figures anyway."


def evaluate(
    log: Any,
    policies: Any,
    *,
    reward_range: Range | None = None,
    confidence: float = 0.95,
    greedy: bool = False,
    in_sample: bool = False,
    reward_model: bool = True,
    seed: int = 0,
    **reading: Any,
) -> Evaluation:
    """Estimate the mean reward that each policy would have earned, with no expert.

    Args:
        log: A `Log`, or what `read` takes, with `reading` as its options.
        policies: One, a list or a dict of: a `Bandit` or its file; "uniform"; "always:ACTION"; an
            array with an action, or a row of probabilities over `log.actions`, for each round; or
            a function that gives such an array for a batch of contexts.
        reward_range: The least and the greatest reward possible. By default, those seen, and 0.
        confidence: Of every interval and bound.
        greedy: Judge a bandit's `best` action, without its exploration.
        in_sample: Give figures even for a bandit that has learned from this log.
        reward_model: False is much faster, and gives neither `dm` nor `dr`.
        seed: Of the folds of the reward model.

    >>> log = Log(None, ["a", "b", "a", "b"], rewards=[1, 0, 0, 0], probabilities=[0.5] * 4)
    >>> evaluate(log, "always:a").policies["always:a"].ips.value
    0.5
    """
    tail = (1 - number("confidence", confidence, 0.5, 0.999999)) / 2
    count("seed", seed, 0, 2**64 - 1)
    given, log = named(policies), read(log, **reading)
    if len(log) * len(log.actions) > MAX_CELLS:
        size = f"{len(log):,} rounds of {len(log.actions):,} actions"
        raise ValueError(f"the log has {size}; the limit on their product is {MAX_CELLS:,}")
    rewards = Rewards.of(log.rewards)
    if not rewards.received:
        raise ValueError("the log has no round with a reward")
    span = _range(log, rewards.paid, reward_range)
    ready = {name: policy_for(policy, log, greedy) for name, policy in given.items()}
    judged = {name: one for name, one in ready.items() if in_sample or not one.trained_on_log}
    support = Support.of(log)

    samples: Iterable[Sample] = (plain_sample(log, support, one) for one in judged.values())
    if reward_model:
        samples = modelled_samples(log, support, list(judged.values()), span, seed)
    verdicts = dict.fromkeys(ready, Verdict(trained_on_log=True, notes=[_TRAINED, _REMEDY]))
    for (name, policy), sample in zip(judged.items(), samples, strict=True):
        verdict = verdict_of(Estimator(sample, *span, tail), support, reward_model)
        notes = [_TRAINED] * policy.trained_on_log + policy.notes + verdict.notes
        verdicts[name] = replace(verdict, trained_on_log=policy.trained_on_log, notes=notes)

    own, expert_share = ~support.expert, int(np.count_nonzero(support.expert)) / len(log)
    logged: Estimate | None = (logged_all := _mean(rewards, span, tail))
    if expert_share:
        unasked = Rewards.of(log.rewards[own])
        logged = _mean(unasked, span, tail) if unasked.received else None
    floor = None
    if support.is_stated and own.any():
        floor = float((support.floor * ~support.narrow)[own].min())
    evaluation = Evaluation(
        rounds=len(log),
        actions=len(log.actions),
        estimated="unasked" if expert_share else "all",
        expert_share=expert_share,
        missing_share=(len(log) - rewards.received) / len(log),
        floor=floor,
        reward_range=span,
        confidence=confidence,
        logged=logged,
        logged_all=logged_all,
        policies=verdicts,
        notes=list(log.notes),
    )
    evaluation.notes.extend(_notes(evaluation, log, support, reward_range is None))
    return evaluation


def _range(log: Log, paid: NDArray[np.float64], given: Range | None) -> Range:
    if given is None:
        least, most = float(paid.min(initial=0)), float(paid.max(initial=0))
        return (least, most) if least < most else (0.0, 1.0)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(f"reward_range must be (least, most), not {given!r:.60}")
    least = number("reward_range: the least", given[0], -1e30, 1e30)
    most = number("reward_range: the most", given[1], least, 1e30, above=True)
    if (beyond := (log.rewards < least) | (log.rewards > most)).any():
        reward = log.rewards[at := int(beyond.argmax())]
        raise ValueError(f"{log.place(at)}: the reward {reward:g} is outside {least:g} to {most:g}")
    return least, most


def _mean(rewards: Rewards, span: Range, tail: float) -> Estimate:
    value = float(rewards.paid.sum()) / rewards.received
    low, high = (
        Moments.of(len(rewards.paid), rewards.terms(fill)).limit(fill, side, tail)
        for side, fill in zip((-1, 1), span, strict=True)
    )
    return Estimate(value, max(min(low, value), span[0]), min(max(high, value), span[1]))


def _notes(found: Evaluation, log: Log, support: Support, is_range_seen: bool) -> Iterable[str]:
    if found.expert_share == 1:
        yield "No round has a policy's probability, so there are bounds and no estimates."
    elif found.expert_share:
        yield (
            f"An expert had a say in {found.expert_share:.1%} of the rounds, and such rounds "
            "are not typical. The estimates are for the others; the bounds are for all."
        )
        if (support.expert & ~log.asked).any():
            yield (
                "Rounds without a probability are taken to be picked by their context. If they "
                "were picked for the action drawn, mark all that were looked at with --asked."
            )
    if found.missing_share:
        yield (
            f"In {found.missing_share:.1%} of the rounds the reward never came. The values take "
            "those for typical; the intervals and bounds allow them any reward."
        )
    if not (support.is_stated or support.narrow.all()):
        yield (
            "The log states no floor, so every action is taken to have had a chance unless the "
            "weights show otherwise. --floor states it; --floor 0 assumes nothing."
        )
    if is_range_seen and (span := found.reward_range) != (0, 1):
        yield f"Rewards are taken to lie from {span[0]:g} to {span[1]:g}; else pass --reward-range."
