"""Embedding each context once, however many replicas apply its decision.

Embedding takes longer than all the rest of a decision. So a replica embeds before it takes the lock
for writing, and stores the vectors beside the events, each after the fingerprint of its model.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf.bandit import Bandit
from cbhf.events import Decided, Event
from cbhf.journal.interface import Batch


def warm_up(bandit: Bandit) -> None:
    """Load any embedding model now, so that no decision waits for it or finds it missing."""
    bandit.contexts.primers(["ready"])


@contextmanager
def ahead(bandit: Bandit, contexts: Sequence[Any]) -> Iterator[None]:
    """Embed these contexts together now, so that the bandit need not within the block."""
    vectors = {}
    if contexts and (model := bandit.contexts.embedding):
        texts = sorted({_passage(bandit, context) for context in contexts})
        vectors = dict(zip(texts, model.embed(texts), strict=True))
    with _knowing(bandit, vectors):
        yield


def to_store(bandit: Bandit, event: Event) -> bytes | None:
    """The embedding of a new decision's context, if it was made `ahead`."""
    if (model := bandit.contexts.embedding) and model.known and isinstance(event, Decided):
        vector = model.known.get(_passage(bandit, event.context))
        if vector is not None:
            return f"{model.fingerprint} ".encode() + vector.astype("<f4").tobytes()
    return None


@contextmanager
def from_batch(bandit: Bandit, batch: Batch) -> Iterator[None]:
    """Within the block, the bandit uses those embeddings of a batch that its own model made."""
    vectors = {}
    if model := bandit.contexts.embedding:
        for event, stored in zip(batch.events, batch.embeddings, strict=False):
            fingerprint, _, vector = (stored or b"").partition(b" ")
            if isinstance(event, Decided) and fingerprint.decode() == model.fingerprint:
                vectors[_passage(bandit, event.context)] = np.frombuffer(vector, "<f4")
    with _knowing(bandit, vectors):
        yield


def _passage(bandit: Bandit, context: Any) -> str:
    """The text that is embedded of a context. One that the bandit is going to refuse has none."""
    try:
        return bandit.contexts.core.passage(context)
    except (ValueError, TypeError):
        return ""


@contextmanager
def _knowing(bandit: Bandit, vectors: dict[str, NDArray[np.float32]]) -> Iterator[None]:
    known = bandit.contexts.embedding.known if vectors and bandit.contexts.embedding else {}
    before = dict(known)
    known.update(vectors)
    try:
        yield
    finally:
        known.clear()
        known.update(before)
