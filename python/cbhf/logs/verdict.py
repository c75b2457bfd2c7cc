"""Whether a log bears out an estimate for a policy, or only bounds."""

from dataclasses import replace
from typing import Any

import numpy as np

from cbhf.logs.estimators import Baseline, Estimator
from cbhf.logs.intervals import limit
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
    notes: list[str] = []
    own = ~support.expert
    if not own.any():
        unsupported = float(1 - whole.sample.chances.mean())
        return Verdict(bounds=whole.bounds(Baseline(0.0, 0.0)), unsupported=unsupported)
    weights = whole.sample.weights[own]
    whole = _checked(whole, support, notes)
    sample = whole.sample.take(own)
    estimator = replace(whole, sample=sample)

    lacking = np.where(sample.narrow, 1 - sample.weights, sample.outside)
    unsupported = round(float(np.clip(lacking.mean(), 0, 1)), 9)
    rewarded = weights[~sample.missing]
    facts: dict[str, Any] = {
        "ess": float(rewarded.sum() ** 2 / (rewarded @ rewarded)) if rewarded.any() else 0.0,
        "mean_weight": float(weights.mean()),
        "unsupported": unsupported,
        "notes": notes,
    }
    guess = sample.weighted_mean
    guess = (whole.least + whole.most) / 2 if guess is None else guess
    has_model = wants_model and not _model_has_peeked(estimator, guess)
    bounds = whole.bounds(whole.sample.model() if has_model else whole.sample.constant(guess))
    if unsupported + 2 * lacking.std() / np.sqrt(len(sample)) > NEGLIGIBLE:
        notes.append(
            f"Bounds only: the log could not have shown about {unsupported:.1%} of this policy's "
            "choices, since the logging policy gave some actions no chance."
        )
        if sample.outside.mean() > NEGLIGIBLE / 2:
            notes.append(
                "It picks actions that the log never has. If they had a chance, pass --actions "
                "and --floor."
            )
        return Verdict(bounds=bounds, **facts)
    if sample.missing.all():
        return Verdict(bounds=bounds, **facts)

    found: dict[str, Any] = {"ips": estimator.estimate(Baseline(0.0, 0.0), guess)}
    if sample.weighted_mean is not None:
        found["snips"] = estimator.estimate(sample.constant(guess), guess)
    if has_model:
        found["dr"] = robust = estimator.estimate(sample.model(), guess)
        # The model's bias is the greater part of its error, and only the weights can measure that.
        direct = float((sample.direct + sample.outside * guess).mean())
        found["dm"] = Estimate(direct, min(direct, robust.low), max(direct, robust.high))
        if max(robust.low - direct, direct - robust.high) > WRONG * (whole.most - whole.least):
            notes.append("The reward model is wrong about this policy: ignore the direct method.")
    elif wants_model:
        notes.append(
            "No estimate uses the reward model: a context column seems to give away the action or "
            "its outcome. Leave it out with --ignore."
        )
    baseline = sample.model() if has_model else sample.constant(guess)
    found["gain"] = estimator.estimate(baseline, guess, gain=True)
    if abs(facts["mean_weight"] - 1) > 0.1 or facts["ess"] < THIN:
        notes.append(
            "Few logged rounds try what this policy would do differently, so go by the intervals, "
            "not the values. More rounds or more exploration would narrow them."
        )
    return Verdict(**found, bounds=bounds, **facts)


def _checked(whole: Estimator, support: Support, notes: list[str]) -> Estimator:
    """Weights average 1 if the probabilities are right and every action had a chance."""
    sample = whole.sample
    own = sample.take(~support.expert)
    if limit(own.weights, 0, -1, ALARM) > 1 + ROUNDING:
        notes.append(
            f"The weights average {own.weights.mean():.3g}, not 1, so the logged probabilities are "
            "not used. They are wrong, or the policy has seen these rounds, or the log lacks some "
            "rounds or actions."
        )
        return replace(whole, sample=replace(sample, weights=sample.chances).narrowed())
    if not len(broad := sample.take(~sample.narrow)):
        return whole
    shown = broad.weights + broad.outside
    heaviest = broad.most_weight
    if not support.is_stated:
        heaviest *= support.floor[~sample.narrow].min() / support.usual_floor
    if limit(shown, max(heaviest, 1), 1, ALARM) < 1 - NEGLIGIBLE:
        return replace(whole, sample=sample.narrowed())
    return replace(whole, in_doubt=not support.is_stated and limit(shown, 1, 1, whole.tail) < 1)


def _model_has_peeked(estimator: Estimator, guess: float) -> bool:
    """Any baseline that is blind to the action drawn gives the same estimate, but for noise."""
    sample = estimator.sample
    differences = sample.terms(sample.model(), guess) - sample.terms(sample.constant(guess), guess)
    reach = (sample.most_weight + 1) * (estimator.most - estimator.least)
    slack = ROUNDING * float(np.abs(sample.modelled - guess).mean())
    return any(side * limit(differences, side * reach, side, ALARM) < -slack for side in (-1, 1))
