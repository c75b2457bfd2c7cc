"""A loaded model, which turns texts into vectors."""

import json
import os
import threading
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cbhf._support.extras import needs
from cbhf.encoding.embedding.networks import load_network, load_weights, thread_count
from cbhf.encoding.embedding.pipeline import Pipeline, read_json

Vectors = NDArray[np.float32]
Batch = list[tuple[str, list[int]]]
"""Texts with their tokens, of which all have equally many."""

_BATCH_TOKENS = 1024
_QUIET_TEXTS = 500
"""Up to this many texts are embedded with no progress bar."""
_CHARACTERS_PER_TOKEN = 32
"""More than any real text needs. The rest of a longer text is not even cut into tokens."""
_ALPHABET, _CHINESE_CHARACTERS = 100, 1000
"""A vocabulary with fewer tokens in a script holds its letters at most, and none of its words."""
_LOADING: dict[int, threading.Lock] = {}
"""Keeps two threads from loading one model. It is by process, since a fork may inherit it held."""


def _unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12))


def _weighted_mean(tokens: Vectors, start: int) -> Vectors:
    positions = np.arange(start + 1, tokens.shape[1] + 1, dtype=np.float32)
    return np.asarray(np.average(tokens[:, start:], axis=1, weights=positions))


# Each takes texts × tokens × width values, and the first token that counts.
_POOLING: dict[str, Callable[[Vectors, int], Any]] = {
    "cls": lambda tokens, start: tokens[:, start],
    "lasttoken": lambda tokens, start: tokens[:, -1],
    "max": lambda tokens, start: tokens[:, start:].max(axis=1),
    "mean": lambda tokens, start: tokens[:, start:].mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens, start: (
        tokens[:, start:].sum(axis=1) / (tokens.shape[1] - start) ** 0.5
    ),
    "weightedmean": _weighted_mean,
}
_ACTIVATIONS: dict[str, Callable[[Vectors], Any]] = {
    "Identity": lambda vectors: vectors,
    "Normalize": _unit,
    "ReLU": lambda vectors: np.maximum(vectors, 0),
    "Sigmoid": expit,
    "Tanh": np.tanh,
}


class UnknownScriptWarning(UserWarning):
    """Texts are written in a script that the embedding model does not know."""


class Embedder:
    """Runs a pipeline. `width` is the number of values in a vector."""

    def __init__(self, pipeline: Pipeline) -> None:
        with needs("text"):
            from tokenizers import Tokenizer

        self._pipeline, self._threads = pipeline, thread_count()
        # The setters differ between versions of tokenizers, but the file's format does not.
        cut = {"max_length": pipeline.max_tokens, "strategy": "LongestFirst", "stride": 0}
        layout = read_json(pipeline.folder / "tokenizer.json")
        tokenizer: Any = Tokenizer.from_str(
            json.dumps(layout | {"padding": None, "truncation": cut})
        )
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._vocabulary_size = len(layout["model"]["vocab"])
        self._network = load_network(pipeline.weights, read_json(pipeline.folder / "config.json"))
        self._layers = [
            (load_weights(layer.weights) if layer.weights else {}, _ACTIVATIONS[layer.activation])
            for layer in pipeline.layers
        ]
        self._first_pooled = 0
        if pipeline.prompt and not pipeline.pools_prompt:
            prompt = self._tokens("")
            special = {token["id"] for token in layout["added_tokens"] if token["special"]}
            self._first_pooled = len(prompt) - (prompt[-1] in special)
        self.width = self._vectors([("a", self._tokens("a"))]).shape[1]

    def __call__(self, texts: Sequence[str]) -> Iterator[tuple[str, Vectors]]:
        """Each text with its vector of unit length, in any order."""
        batches = self._batches(texts)
        if len(batches) == 1:
            yield from zip(texts, self._vectors(batches[0]), strict=True)
            return
        with ThreadPoolExecutor(self._threads) as threads:
            results = threads.map(self._vectors, batches)
            try:
                shown = _with_progress(batches) if len(texts) > _QUIET_TEXTS else batches
                for batch, vectors in zip(shown, results, strict=True):
                    yield from zip((text for text, _ in batch), vectors, strict=True)
            finally:
                threads.shutdown(cancel_futures=True)

    def can_read(self, text: str) -> bool:
        """False for a blank text, and for one mostly in a script that the model does not know.

        The vector of such a text would be noise, and would hide what its words say. Letters count
        by their bytes in UTF-8, since one Chinese character says more than one Latin letter.
        """
        if text.isascii() or not self._pipeline.skips_unknown_scripts:
            return bool(text.strip())
        known = unknown = 0
        for letter in filter(str.isalpha, text[: 4 * self._pipeline.max_tokens]):
            if letter.isascii() or _script(letter) in self._known_scripts:
                known += len(letter.encode())
            else:
                unknown += len(letter.encode())
        if unknown > known:
            warnings.warn(
                "the embedding model does not know the script of some texts, so only their words "
                "are used. A multilingual model, such as paraphrase-multilingual-MiniLM-L12-v2, "
                "would embed them",
                UnknownScriptWarning,
                stacklevel=1,
            )
        return unknown <= known and bool(text.strip())

    @cached_property
    def _known_scripts(self) -> set[str]:
        # A token that starts a word and the same one within a word count once.
        pieces = {self._tokenizer.decode([id]).strip("# ") for id in range(self._vocabulary_size)}
        counts = Counter(_script(piece[-1]) for piece in pieces if piece[-1:].isalpha())
        return {
            script
            for script, count in counts.items()
            if count >= (_CHINESE_CHARACTERS if script == "CJK" else _ALPHABET)
        }

    def _tokens(self, text: str) -> list[int]:
        pipeline = self._pipeline
        text = pipeline.prompt + text[: pipeline.max_tokens * _CHARACTERS_PER_TOKEN]
        return list(self._tokenizer.encode(text.lower() if pipeline.lower_case else text).ids)

    def _batches(self, texts: Sequence[str]) -> list[Batch]:
        """Texts of one length run together, so nothing is padded and no mask is needed."""
        by_length: defaultdict[int, Batch] = defaultdict(list)
        for text in texts:
            tokens = self._tokens(text)
            by_length[len(tokens)].append((text, tokens))
        # A quantised network rounds by the range of the values in its batch. It takes one text at a
        # time, so that a text's vector does not depend on the others.
        most_tokens = 1 if "quantized" in self._pipeline.weights.name else _BATCH_TOKENS
        batches = []
        for length, group in by_length.items():
            size = max(1, most_tokens // max(length, 1))
            batches += [group[start : start + size] for start in range(0, len(group), size)]
        return batches

    def _vectors(self, batch: Batch) -> Vectors:
        tokens = self._network(np.array([ids for _, ids in batch], np.int64))
        start = min(self._first_pooled, tokens.shape[1] - 1)
        vectors = np.hstack([_POOLING[mode](tokens, start) for mode in self._pipeline.pooling])
        for weights, activation in self._layers:
            if weights:
                vectors = vectors @ weights["linear.weight"].T + weights.get("linear.bias", 0)
            vectors = activation(vectors)
        return _unit(vectors[:, : self._pipeline.max_width])


def load(pipeline: Pipeline) -> Embedder:
    """The model, loaded once in each process: a forked child has lost its parent's threads."""
    process = os.getpid()
    with _LOADING.setdefault(process, threading.Lock()):
        return _load(pipeline, process)


@lru_cache(maxsize=4)
def _load(pipeline: Pipeline, process: int) -> Embedder:
    return Embedder(pipeline)


def _script(letter: str) -> str:
    """The first word of a letter's Unicode name, such as LATIN, ARABIC or CJK."""
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "")
    return name.replace("-", " ").partition(" ")[0]


def _with_progress(batches: Sequence[Batch]) -> Iterable[Batch]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        batches, "Embedding", console=console, transient=True, disable=not console.is_terminal
    )
