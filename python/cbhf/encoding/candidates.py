"""What a bandit takes as a round's candidates."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.decision import Name
from cbhf.encoding.contexts import Contexts, name_as_text

Candidates = Mapping[Any, Any] | Iterable[Name]
"""Each candidate's id with its dict, text or vector, or with None; or the ids alone."""

_KEPT_EMBEDDINGS = 20_000
"""Candidates recur, so the embeddings of this many recent texts are kept."""


def with_features(candidates: Candidates) -> dict[Any, Any]:
    """Each candidate's id with its features. An id that comes alone stands for its own words.

    >>> with_features(["lost_card", "s17", 4])
    {'lost_card': 'lost card', 's17': None, 4: None}
    """
    if type(candidates) is dict:
        return candidates
    wanted = "candidates must be a dict from ids to features, or a list of ids"
    if type(candidates) is not list:
        if isinstance(candidates, Mapping):
            return dict(candidates)
        is_one = isinstance(candidates, str | bytes) or not isinstance(candidates, Iterable)
        if is_one or hasattr(candidates, "columns"):
            raise TypeError(f"{wanted}, not a {type(candidates).__name__}")
    ids = list(candidates)
    try:
        found = dict(zip(ids, map(words_of, ids), strict=True))
    except TypeError:
        raise TypeError(f"{wanted}, which are strings or whole numbers") from None
    if len(found) < len(ids):
        raise ValueError(f"candidates: {Counter(ids).most_common(1)[0][0]!r} is listed twice")
    return found


@lru_cache(1 << 14)
def words_of(name: Name) -> str | None:
    """The words of a name, or None if it is a number or a code."""
    return name_as_text(name) if isinstance(name, str) else None


def open_like(contexts: Contexts) -> Contexts:
    """An encoder that takes anything, and embeds text as `contexts` does."""
    encoder = Contexts()
    encoder.embedding = contexts.embedding
    return encoder


class CandidateReader:
    """Readies candidates for the core, with the embeddings of their texts if there is a model."""

    def __init__(self, encoder: Contexts) -> None:
        self.encoder = encoder
        self._embeddings: dict[str, NDArray[np.float32]] = {}

    def __call__(self, candidates: dict[Any, Any]) -> dict[Any, Any]:
        """The candidates, each with its embedding if it has one."""
        if self.encoder.embedding is None or len(candidates) > _core.MAX_CANDIDATES:
            return candidates
        passages = {id: self.encoder.core.passage(one) for id, one in candidates.items()}
        # Threads share the cache, so a full one is replaced and never emptied.
        if len(known := self._embeddings) > _KEPT_EMBEDDINGS:
            known = self._embeddings = {}
        if new := [text for text in dict.fromkeys(passages.values()) if text and text not in known]:
            known.update(zip(new, self.encoder.embeddings(new), strict=True))
        return {
            id: _core.Embedded(one, known[passages[id]]) if passages[id] else one
            for id, one in candidates.items()
        }
