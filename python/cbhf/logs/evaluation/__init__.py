"""Off-policy evaluation: what other policies would have earned in the rounds of a log.

`support` finds what the log could have shown, `samples` weighs its rounds for each policy,
`estimators` turns those into estimates and limits, and `judgement` keeps the ones that the log
bears out. `answers` judges a policy by the experts' answers, which needs no rewards.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cbhf._support.arguments import count, number
from cbhf.logs.evaluation.answers import agreement, judge_by_answers, logged_agreement
from cbhf.logs.evaluation.estimators import Estimator
from cbhf.logs.evaluation.intervals import Range, mean_estimate
from cbhf.logs.evaluation.judgement import judge
from cbhf.logs.evaluation.policies import Policy, by_name, policy_for
from cbhf.logs.evaluation.results import Evaluation, Verdict
from cbhf.logs.evaluation.samples import Sample, sample_without_model, samples_with_model
from cbhf.logs.evaluation.support import Support
from cbhf.logs.formats import read
from cbhf.logs.log import Log

MAX_CELLS = 20_000_000_000
"""The limit on rounds × actions. Each action is scored in each round."""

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
        log: A `Log`, or any source that `read` takes.
        policies: One policy, or a list or dict of them. A policy is a `Bandit` or its file;
            "uniform"; "always:ACTION"; an array with an action, or with a row of probabilities
            over `log.actions`, for each round; or a function that gives such an array for a batch
            of contexts. For rankings, the probabilities may have a third axis, of places. With
            candidates, an action is a candidate's id, and a function also gets the candidates.
        reward_range: The least and the greatest reward possible. By default, those seen, and 0.
        confidence: The confidence level of every interval and bound.
        greedy: Judge a bandit's `best` action, without its exploration.
        in_sample: Give figures even for a bandit that has learned from this log.
        reward_model: Whether to fit one. Without it there is neither `dm` nor `dr`, and the
            evaluation is much faster.
        seed: The seed for the folds of the reward model.
        reading: Options for `read`.

    Returns:
        A `Verdict` for each policy, beside what the logging policy earned.

    Raises:
        ValueError: The log has neither rewards nor answers, or a policy does not fit it.

    >>> log = Log(None, ["a", "b", "a", "b"], rewards=[1, 0, 0, 0], probabilities=[0.5] * 4)
    >>> verdict = evaluate(log, "always:a").policies["always:a"]
    >>> verdict.ips.value, verdict.conclusion
    (0.5, 'cannot tell')
    """
    tail = (1 - number("confidence", confidence, 0.5, 0.999999)) / 2
    count("seed", seed, 0, 2**64 - 1)
    given, log = by_name(policies), read(log, **reading)
    if len(log) * len(log.actions) > MAX_CELLS:
        size = f"{len(log):,} rounds of {len(log.actions):,} actions"
        raise ValueError(f"the log has {size}; the limit on their product is {MAX_CELLS:,}")
    missing = int(np.count_nonzero(np.isnan(log.rewards)))
    has_rewards = missing < len(log)
    if not (has_rewards or len(log.answered)):
        raise ValueError("the log has no round with a reward or an answer")
    span = _reward_range(log, reward_range) if has_rewards else (0.0, 1.0)
    support = Support.of(log)

    ready = {name: policy_for(policy, log, greedy) for name, policy in given.items()}
    judged = {name: one for name, one in ready.items() if in_sample or not one.trained_on_log}
    if has_rewards:
        samples = _samples(log, support, list(judged.values()), span, seed, reward_model)
        found = (judge(Estimator(one, *span, tail), support, reward_model) for one in samples)
    else:
        found = (judge_by_answers(log, policy, tail) for policy in judged.values())
    verdicts = dict.fromkeys(ready, Verdict(trained_on_log=True, notes=[_TRAINED, _REMEDY]))
    for (name, policy), verdict in zip(judged.items(), found, strict=True):
        verdicts[name] = replace(
            verdict,
            agreement=agreement(log, policy, tail),
            trained_on_log=policy.trained_on_log,
            notes=[_TRAINED] * policy.trained_on_log + policy.notes + verdict.notes,
        )

    expert_share = int(np.count_nonzero(support.expert)) / len(log)
    logged = logged_all = mean_estimate(log.rewards, span, tail, rankings := log.rankings)
    if expert_share:
        rankings = None if rankings is None else rankings[~support.expert]
        logged = mean_estimate(log.rewards[~support.expert], span, tail, rankings)
    evaluation = Evaluation(
        rounds=len(log),
        actions=len(log.actions),
        has_candidates=log.has_candidates,
        answers=len(log.answered),
        estimated="unasked" if expert_share and has_rewards else "all",
        expert_share=expert_share,
        missing_share=missing / len(log),
        floor=support.stated_floor(),
        reward_range=span,
        confidence=confidence,
        logged=logged,
        logged_all=logged_all,
        logged_agreement=logged_agreement(log, tail),
        policies=verdicts,
        notes=list(log.notes),
    )
    evaluation.notes.extend(_notes(evaluation, log, support, reward_range is None))
    return evaluation


def _samples(
    log: Log, support: Support, policies: list[Policy], span: Range, seed: int, with_model: bool
) -> Iterable[Sample]:
    if with_model and policies:
        return samples_with_model(log, support, policies, span, seed)
    return (sample_without_model(log, support, policy) for policy in policies)


def _reward_range(log: Log, given: Range | None) -> Range:
    if given is None:
        least, most = (float(f.reduce(log.rewards, initial=0)) for f in (np.fmin, np.fmax))
        return (least, most) if least < most else (0.0, 1.0)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(f"reward_range must be (least, most), not {given!r:.60}")
    least = number("reward_range: the least", given[0], -1e30, 1e30)
    most = number("reward_range: the most", given[1], least, 1e30, above=True)
    if (beyond := (log.rewards < least) | (log.rewards > most)).any():
        reward = log.rewards[at := int(beyond.argmax())]
        raise ValueError(f"{log.place(at)}: the reward {reward:g} is outside {least:g} to {most:g}")
    return least, most


def _notes(found: Evaluation, log: Log, support: Support, is_range_seen: bool) -> Iterable[str]:
    """What the reader must know about the log, whatever the policy."""
    if log.slots is not None:
        yield (
            "Each place of a ranking counts as a round, so a reward is that of one item shown. It "
            "is taken to depend on the item and its place, and not on the other items."
        )
    if found.missing_share == 1:
        yield (
            "The log has no rewards, so an action counts as 1 if the expert named it, and else as "
            "0. A round with no answer could count as either."
        )
        return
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
    if not (support.is_stated or support.deficient.all()):
        yield (
            "The log states no floor, so every action is taken to have had a chance unless the "
            "weights show otherwise. --floor states it; --floor 0 assumes nothing."
        )
    if is_range_seen and (span := found.reward_range) != (0, 1):
        yield f"Rewards are taken to lie from {span[0]:g} to {span[1]:g}; else pass --reward-range."
