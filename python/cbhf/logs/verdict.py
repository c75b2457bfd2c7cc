"""Whether a log bears out an estimate for a policy, or only bounds."""

import math
from dataclasses import replace

import numpy as np

from cbhf.logs.estimators import Baseline, Estimator, minus
from cbhf.logs.results import Estimate, Verdict
from cbhf.logs.support import Support

NEGLIGIBLE = 0.01
"""An unsupported share up to this only widens the intervals."""
ROUNDING = 0.02
"""How far from 1 rounded probabilities can take the mean weight."""
ALARM = 5e-4
"""How often each check on a sound log goes off by chance, at most."""
WRONG = 0.05
"""A direct method this far outside the interval of doubly robust, in reward ranges, gets a note."""
THIN = 100
"""An effective sample size below this gets a note."""


def verdict_of(whole: Estimator, support: Support, wants_model: bool) -> Verdict:
    """`whole` holds all the rounds."""
    if support.expert.all():
        return Verdict(bounds=whole.bounds(0.0), unsupported=1 - float(whole.sample.chances.mean()))
    sample, notes = whole.sample.without(support.expert), list[str]()
    weights, rewarded = sample.moments([(1, sample.weights)]), sample.rewarded
    total = rewarded.size * rewarded.mean
    ess = total**2 / (rewarded.squares + total * rewarded.mean) if total else 0.0

    # Weights average 1 if the probabilities are right and every action had a chance.
    if weights.limit(0, -1, ALARM) > 1 + ROUNDING:
        notes.append(
            f"The weights average {weights.mean:.3g}, not 1, so the logged probabilities are "
            "not used. They are wrong, or the policy has seen these rounds, or the log lacks some "
            "rounds or actions."
        )
        whole = replace(whole, sample=replace(whole.sample, weights=whole.sample.chances).narrowed)
    else:
        whole = _allowing_for_gaps(whole, support)
    own = replace(whole, sample=whole.sample.without(support.expert))
    sample = own.sample

    guess = (own.least + own.most) / 2 if sample.weighted_mean is None else sample.weighted_mean
    baseline: Baseline = "model" if wants_model and not _model_has_peeked(own, guess) else guess
    lacking = sample.moments([(1, sample.lacking)])
    verdict = Verdict(
        bounds=whole.bounds(baseline),
        ess=ess,
        mean_weight=weights.mean,
        unsupported=round(min(max(lacking.mean, 0.0), 1.0), 9),
        notes=notes,
    )
    if verdict.unsupported + 2 * math.sqrt(lacking.squares) / len(sample) > NEGLIGIBLE:
        notes.append(
            f"Bounds only: the log could not have shown about {verdict.unsupported:.1%} of this "
            "policy's choices, since the logging policy gave some actions no chance."
        )
        if sample.mean(sample.outside) > NEGLIGIBLE / 2:
            notes.append(
                "It picks actions that the log never has. If they had a chance, pass --actions "
                "and --floor."
            )
        return verdict
    if not sample.rewards.received:
        return verdict

    dr = dm = None
    if baseline == "model":
        dr = own.estimate(baseline, guess)
        # The model's bias is the greater part of its error, and only the weights can measure that.
        direct = sample.moments([(1, sample.direct), (guess, sample.outside)]).mean
        dm = Estimate(direct, min(direct, dr.low), max(direct, dr.high))
        if max(dr.low - direct, direct - dr.high) > WRONG * (own.most - own.least):
            notes.append("The reward model is wrong about this policy: ignore the direct method.")
    elif wants_model:
        notes.append(
            "No estimate uses the reward model: a context column seems to give away the action or "
            "its outcome. Leave it out with --ignore."
        )
    if abs(weights.mean - 1) > 0.1 or ess < THIN:
        notes.append(
            "Few logged rounds try what this policy would do differently, so go by the intervals, "
            "not the values. More rounds or more exploration would narrow them."
        )
    ips, gain = own.estimate(0.0, guess), own.estimate(baseline, guess, gain=True)
    snips = None if sample.weighted_mean is None else own.estimate(guess, guess)
    return replace(verdict, ips=ips, snips=snips, dm=dm, dr=dr, gain=gain)


def _allowing_for_gaps(whole: Estimator, support: Support) -> Estimator:
    """Weights that are too light show that some action had no chance, or leave that in doubt."""
    if not len(broad := whole.sample.without(support.narrow)):
        return whole
    shown = broad.moments([(1, broad.weights), (1, broad.outside)])
    if shown.limit(max(broad.heaviest * support.usual, 1), 1, ALARM) < 1 - NEGLIGIBLE:
        return replace(whole, sample=whole.sample.narrowed)
    return replace(whole, in_doubt=not support.is_stated and shown.limit(1, 1, whole.tail) < 1)


def _model_has_peeked(estimator: Estimator, guess: float) -> bool:
    """Any baseline that is blind to the action drawn gives the same estimate, but for noise."""
    sample = estimator.sample
    differences = sample.moments(sample.control("model") + minus(sample.control(guess)))
    reach = (sample.heaviest + 1) * (estimator.most - estimator.least)
    slack = ROUNDING * float(np.abs(sample.modelled - guess).mean())
    return any(side * differences.limit(side * reach, side, ALARM) < -slack for side in (-1, 1))
