"""Which figures a log bears out for a policy: estimates, or only bounds."""

from dataclasses import replace

import numpy as np

from cbhf.logs.evaluation.estimators import MIN_HEAVY_ROUNDS, Baseline, Estimator, baseline_terms
from cbhf.logs.evaluation.intervals import negated
from cbhf.logs.evaluation.results import Estimate, Verdict, conclusion_of
from cbhf.logs.evaluation.samples import Sample
from cbhf.logs.evaluation.support import Support

NEGLIGIBLE_SHARE = 0.01
"""If the log cannot show up to this share of a policy's choices, that only widens the intervals."""
ROUNDING = 0.02
"""Rounded probabilities can take the mean weight this far from 1."""
FALSE_ALARM = 5e-4
"""Each check fails by chance for at most this share of sound logs."""
HEAVY_WEIGHT = 10
"""Where weights above this are possible, an estimate may need rounds too rare to occur."""
MODEL_TOLERANCE = 0.05
"""The direct method may lie this far outside doubly robust's interval, as a share of the range."""


def judge(all_rounds: Estimator, support: Support, wants_model: bool) -> Verdict:
    """What the log says of one policy. `all_rounds` includes the rounds that an expert chose."""
    if support.expert.all():
        gain_bounds = all_rounds.bounds(0.0, gain=True)
        return Verdict(
            conclusion=conclusion_of(gain_bounds),
            bounds=all_rounds.bounds(0.0),
            gain_bounds=gain_bounds,
            unsupported=1 - float(all_rounds.sample.chances.mean()),
        )
    as_logged, notes = all_rounds.sample.without(support.expert), list[str]()
    weights = as_logged.moments([(1, as_logged.weights)])
    # Weights average 1 if the probabilities are right and every action had a chance.
    if weights.limit(0, -1, FALSE_ALARM) > 1 + ROUNDING:
        notes.append(
            f"The weights average {weights.mean:.3g}, not 1, so the logged probabilities are "
            "not used. They are wrong, or the policy has seen these rounds, or the log lacks some "
            "rounds or actions."
        )
        unweighted = replace(all_rounds.sample, weights=all_rounds.sample.chances)
        all_rounds = replace(all_rounds, sample=unweighted.all_deficient)
    else:
        all_rounds = _allowing_for_gaps(all_rounds, support)
    unasked = replace(all_rounds, sample=all_rounds.sample.without(support.expert))
    sample = unasked.sample

    middle = (unasked.least + unasked.most) / 2
    typical = middle if sample.weighted_mean is None else sample.weighted_mean
    uses_model = wants_model and not _model_has_peeked(unasked, typical)
    baseline: Baseline = "model" if uses_model else typical
    gain = unasked.estimate(baseline, typical, gain=True)
    gain_bounds = unasked.bounds(baseline, gain=True)
    verdict = Verdict(
        conclusion=conclusion_of(gain_bounds),
        bounds=all_rounds.bounds(baseline),
        gain_bounds=gain_bounds,
        ess=as_logged.effective_size,
        mean_weight=weights.mean,
        unsupported=round(min(max(sample.mean(sample.unsupported), 0.0), 1.0), 9),
        notes=notes,
    )
    if reasons := _reasons_for_no_estimate(sample):
        return replace(verdict, notes=notes + reasons)

    dr = dm = None
    if uses_model:
        dr = unasked.estimate(baseline, typical)
        # Most of the model's error is bias, which only the weights can measure. So the interval of
        # the direct method is stretched to include that of doubly robust.
        direct = sample.moments([(1, sample.direct), (typical, sample.unavailable)]).mean
        dm = Estimate(direct, min(direct, dr.low), max(direct, dr.high))
        if max(dr.low - direct, direct - dr.high) > MODEL_TOLERANCE * (
            unasked.most - unasked.least
        ):
            notes.append("The reward model is wrong about this policy: ignore the direct method.")
    elif wants_model:
        notes.append(
            "No estimate uses the reward model: a context column seems to give away the action or "
            "its outcome. Leave it out with --ignore."
        )
    snips = None if sample.weighted_mean is None else unasked.estimate(typical, typical)
    return replace(
        verdict, ips=unasked.estimate(0.0, typical), snips=snips, dm=dm, dr=dr, gain=gain
    )


def _reasons_for_no_estimate(sample: Sample) -> list[str]:
    unsupported = sample.moments([(1, sample.unsupported)])
    if max(unsupported.mean, 0) + 2 * unsupported.standard_error > NEGLIGIBLE_SHARE:
        share = min(max(unsupported.mean, 0), 1)
        reasons = [
            f"Bounds only: the log could not have shown about {share:.1%} of this policy's "
            "choices, since the logging policy gave some actions no chance."
        ]
        if sample.mean(sample.unavailable) > NEGLIGIBLE_SHARE / 2:
            reasons.append(
                "It picks actions that the log never has. If they had a chance, pass --actions "
                "and --floor."
            )
        return reasons
    if np.isnan(sample.rewards).all():
        return ["Bounds only: no round that the logging policy chose has a reward."]
    if sample.max_weight > HEAVY_WEIGHT and not _has_tried_enough(sample):
        changed = np.maximum(1 - sample.weights, 0).mean()
        return [
            f"Bounds only: this policy differs from the logging policy in about {changed:.1%} of "
            "its choices, and too few logged rounds tried those. More exploration, or more "
            "rounds, would show what they earn."
        ]
    return []


def _has_tried_enough(sample: Sample) -> bool:
    """Whether enough rounds show the choices in which the policy differs from the logging policy.

    The policy takes the share mean(max(1 − w, 0)) of its choices away from the logged actions.
    The rounds with w > 1 stand for what it plays instead, and on average their excess weights
    e = w − 1 make up that share. They must make up half of it, and their effective number
    (Σe)² / Σe² must be at least 10.
    """
    excess = sample.weights[sample.weights > 1] - 1
    shown = float(excess.sum()) / len(sample)
    changed = shown + 1 - float(sample.weights.mean())
    if max(shown, changed) <= NEGLIGIBLE_SHARE:
        return True
    return shown >= changed / 2 and bool(excess.sum() ** 2 >= MIN_HEAVY_ROUNDS * (excess @ excess))


def _allowing_for_gaps(estimator: Estimator, support: Support) -> Estimator:
    """Weights that are too light show that some action had no chance, or leave that in doubt."""
    if not len(full := estimator.sample.without(support.deficient)):
        return estimator
    weights = full.moments([(1, full.weights), (1, full.unavailable)])
    usual_max_weight = max(full.max_weight * support.floor_ratio, 1)
    if weights.limit(usual_max_weight, 1, FALSE_ALARM) < 1 - NEGLIGIBLE_SHARE:
        return replace(estimator, sample=estimator.sample.all_deficient)
    is_light = weights.limit(1, 1, estimator.tail) < 1
    return replace(estimator, doubts_support=is_light and not support.is_stated)


def _model_has_peeked(estimator: Estimator, typical: float) -> bool:
    """Whether the contexts gave the model the action that was drawn, or its reward.

    All baselines that are blind to the draw give the same estimate, but for noise. So the model is
    tested against a constant baseline.
    """
    sample = estimator.sample
    terms = baseline_terms(sample, "model") + negated(baseline_terms(sample, typical))
    differences = sample.moments(terms)
    reach = (sample.max_weight + 1) * (estimator.most - estimator.least)
    slack = ROUNDING * float(np.abs(sample.model_of_played - typical).mean())
    limits = (side * differences.limit(side * reach, side, FALSE_ALARM) for side in (-1, 1))
    return any(limit < -slack for limit in limits)
