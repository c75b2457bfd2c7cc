"""A shop with new offers in every visit, where what any ranking earns is known."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cbhf.logs import Log
from logs.worlds import verdict

MOST = 6
SEEN = np.array([1.0, 0.8, 0.6])
"""The chance that each place is looked at."""


class Visits(NamedTuple):
    """Each visit has 4 to 6 offers. The arrays are padded, and `present` marks the real ones."""

    taste: np.ndarray
    style: np.ndarray
    quality: np.ndarray
    present: np.ndarray

    @classmethod
    def drawn(cls, count, seed):
        random = np.random.default_rng(seed)
        present = np.arange(MOST) < random.integers(4, MOST + 1, (count, 1))
        return cls(
            random.choice([-1.0, 1.0], count), *random.normal(size=(2, count, MOST)), present
        )

    @property
    def appeal(self):
        """The chance of a click at the first place. Half of it needs context × candidate."""
        logits = self.quality + 1.5 * self.taste[:, None] * self.style
        return self.present / (1 + np.exp(-logits))

    def contexts(self):
        return [{"taste": taste} for taste in self.taste.tolist()]

    def offers(self):
        return [
            {f"{visit}-{at}": {"style": style[at], "quality": quality[at]} for at in range(size)}
            for visit, (style, quality, size) in enumerate(
                zip(self.style.tolist(), self.quality.tolist(), self.present.sum(1), strict=True)
            )
        ]

    def order(self, scores):
        return np.argsort(np.where(self.present, -scores, np.inf), axis=1)

    def ranking_by(self, scores, top):
        """The policy that sorts by `scores`, as visits × offers × places."""
        return np.eye(MOST)[self.order(scores)[:, :top]].transpose(0, 2, 1)

    def earned(self, policy):
        """The mean chance of a click on an item that `policy` shows."""
        return (policy * self.appeal[:, :, None] * SEEN[: policy.shape[2]]).sum(axis=1).mean()

    def clicks(self, shown, random):
        """One draw decides all of a visit's clicks, so its places are far from independent."""
        chances = np.take_along_axis(self.appeal, shown, axis=1) * SEEN[: shown.shape[1]]
        return (random.random((len(shown), 1)) < chances).astype(float)

    def logged(self, top, share, seed):
        """The log of a policy that sorts by quality, but shuffles a `share` of its rankings."""
        random, count = np.random.default_rng([seed, 1]), len(self.taste)
        is_shuffled = random.random((count, 1)) < share
        noise = random.random((count, MOST))
        shown = self.order(np.where(is_shuffled, noise, self.quality))[:, :top]
        floor = share / self.present.sum(axis=1, keepdims=True)
        chances = floor + (1 - share) * (shown == self.order(self.quality)[:, :top])
        visit, contexts, offers = np.repeat(np.arange(count), top), self.contexts(), self.offers()
        return Log(
            [contexts[at] for at in visit],
            [f"{at}-{column}" for at, column in zip(visit, shown.ravel(), strict=True)],
            self.clicks(shown, random).ravel(),
            chances.ravel(),
            candidates=[offers[at] for at in visit],
            slots=np.tile(np.arange(top), count),
            floor=floor.ravel()[visit],
        )


@cache
def best_earns(top):
    """What ranking by the true appeal earns over all visits, to within 0.001."""
    many = Visits.drawn(200_000, seed=10**6)
    return many.earned(many.ranking_by(many.appeal, top))


def judged_best(count, top, share, seed, **options):
    """The verdict on that ranking, from a log of `count` visits."""
    visits = Visits.drawn(count, seed)
    policy = np.repeat(visits.ranking_by(visits.appeal, top), top, axis=0)
    return verdict(visits.logged(top, share, seed), policy, **options)
