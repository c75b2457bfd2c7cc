"""Sentence embeddings, from a model on the Hugging Face hub or in a folder."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cbhf._support.extras import needs
from cbhf.encoding.embedding_cache import EmbeddingCache

Network = Callable[[NDArray[np.int64]], NDArray[np.float32]]
"""From texts × tokens ids to texts × tokens × width vectors."""

MAX_TOKENS = 256
"""Of a longer text the start is embedded, unless the model states its own limit."""
_BATCH_TOKENS = 1024
_QUIET_BATCHES = 50
_CHARACTERS_PER_TOKEN = 32
_TEXTS_PER_WRITE = 2048

_SETTINGS = ["config.json", "sentence_bert_config.json", "1_Pooling/config.json"]
_ONNX = ["onnx/model.onnx", "model.onnx"]
_WEIGHTS = [*_ONNX, "model.safetensors"]


@dataclass(eq=False)
class EmbeddingModel:
    """The model that an encoder embeds text with, as a saved bandit records it.

    Attributes:
        name: A model of the Hugging Face hub, or the absolute path of a folder.
        fingerprint: A hash of all that determines the vectors. None until the model is first used.
    """

    name: str
    fingerprint: str | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        """The model that a user gives by its name or folder."""
        return cls(os.path.abspath(name) if os.path.isdir(name) else name)  # noqa: PTH100, PTH112

    @classmethod
    def restore(cls, saved: str | dict[str, Any]) -> Self:
        """The model from its saved fields. Version 1 of the saved encoder held only the name."""
        return cls(saved) if isinstance(saved, str) else cls(**saved)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EmbeddingModel):
            return False
        if self.fingerprint and other.fingerprint:
            return self.fingerprint == other.fingerprint
        return self.name == other.name

    def embed(self, texts: Sequence[str], *, cache: bool = False) -> NDArray[np.float32]:
        """One vector of unit length for each text. With `cache`, the vectors are kept on disk."""
        loaded = embedder(self.name)
        if self.fingerprint not in (None, loaded.fingerprint):
            raise ValueError(
                f"embed: {self.name} is not the model that this bandit learned with. Put the "
                "original model back, or fit the bandit again"
            )
        self.fingerprint = loaded.fingerprint
        if not (cache and texts):
            return loaded(texts)
        stored = EmbeddingCache(loaded.fingerprint)
        vectors = stored.get(texts)
        new = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), _TEXTS_PER_WRITE):
            part = new[start : start + _TEXTS_PER_WRITE]
            computed = dict(zip(part, loaded(part), strict=True))
            stored.put(computed)
            vectors |= computed
        return np.array([vectors[text] for text in texts])


class Embedder:
    """Gives each text a vector of unit length, and an empty text zeros."""

    def __init__(self, model: str) -> None:
        with needs("text"):
            from tokenizers import Tokenizer

        folder = _folder(model)
        config, sentence, pooling = (_settings(folder / name) for name in _SETTINGS)
        self._limit = sentence.get("max_seq_length") or MAX_TOKENS
        self._first_token = pooling.get("pooling_mode_cls_token") or (
            pooling.get("pooling_mode") == "cls"
        )
        truncation = {"max_length": self._limit, "strategy": "LongestFirst", "stride": 0}
        layout = _settings(folder / "tokenizer.json") | {"padding": None, "truncation": truncation}
        tokenizer: Any = Tokenizer.from_str(json.dumps(layout))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._network = _network(folder, model, config)
        digest = hashlib.sha256()
        for name in [*_SETTINGS, "tokenizer.json", *_WEIGHTS]:
            if (folder / name).is_file():
                with (folder / name).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        self.fingerprint = digest.hexdigest()[:32]
        self.width = self._pooled([self._tokens("a")]).shape[1]

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        # Texts of one length run together, so nothing is padded and no mask is needed.
        by_length: dict[int, list[tuple[int, list[int]]]] = {}
        for text, at in distinct.items():
            if text.strip():
                tokens = self._tokens(text)
                by_length.setdefault(len(tokens), []).append((at, tokens))
        vectors = np.zeros((len(distinct), self.width), np.float32)
        batches = []
        for length, group in by_length.items():
            size = max(1, _BATCH_TOKENS // length)
            batches += [group[start : start + size] for start in range(0, len(group), size)]
        for batch in _with_progress(batches) if len(batches) > _QUIET_BATCHES else batches:
            rows, ids = zip(*batch, strict=True)
            vectors[list(rows)] = self._pooled(ids)
        return vectors[[distinct[text] for text in texts]]

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text[: self._limit * _CHARACTERS_PER_TOKEN]).ids)

    def _pooled(self, batch: Sequence[list[int]]) -> NDArray[np.float32]:
        states = self._network(np.array(batch, np.int64))
        vectors = states[:, 0] if self._first_token else states.mean(axis=1)
        pooled: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return pooled


def _with_progress(batches: Sequence[Any]) -> Iterable[Any]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        batches, "Embedding", console=console, transient=True, disable=not console.is_terminal
    )


def embedder(model: str) -> Embedder:
    """The model, loaded once in each process: a forked child has lost its parent's threads."""
    return _loaded(model, os.getpid())


@lru_cache(maxsize=4)
def _loaded(model: str, process: int) -> Embedder:
    return Embedder(model)


def _is_whole(folder: Path) -> bool:
    return (folder / "tokenizer.json").is_file() and any((folder / n).is_file() for n in _WEIGHTS)


def _folder(model: str) -> Path:
    folder = Path(model)
    if not folder.is_dir():
        if folder.is_absolute() or model.startswith("."):
            raise FileNotFoundError(f"embed: the model's folder {model} does not exist")
        folder = _downloaded(model if "/" in model else f"sentence-transformers/{model}")
    if not _is_whole(folder):
        raise ValueError(f"embed: {model} needs tokenizer.json, and one of {', '.join(_WEIGHTS)}")
    return folder


def _downloaded(model: str) -> Path:
    """The hub is asked only for a model that is not in its cache yet."""
    with needs("text"):
        import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(model, "config.json")
    if isinstance(cached, str) and _is_whole(Path(cached).parent):
        return Path(cached).parent
    try:
        present = hub.list_repo_files(model)
        weights = [name for name in _WEIGHTS if name in present][:1]
        # The weights come last, so that an interrupted download never looks whole.
        wanted = [name for name in [*_SETTINGS, "tokenizer.json", *weights] if name in present]
        paths = {name: hub.hf_hub_download(model, name) for name in wanted}
    except Exception as error:  # The hub's errors are those of whichever HTTP client it uses.
        cause = str(error).strip().partition("\n")[0]
        raise OSError(
            f"embed: the model {model} cannot be downloaded ({cause}). Check its name, or give a "
            "folder that holds it"
        ) from None
    return Path(paths.get("tokenizer.json", model)).parent


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _network(folder: Path, model: str, config: dict[str, Any]) -> Network:
    for name in _ONNX:
        if (folder / name).is_file():
            return _onnx(folder / name)
    if config.get("model_type") != "bert" or config.get("hidden_act") != "gelu":
        raise ValueError(
            f"embed: {model} has no ONNX export, and only BERT models run without one. Export it "
            "with `optimum-cli export onnx`, and give that folder"
        )
    from cbhf.encoding.bert import Bert

    return Bert(folder / "model.safetensors", config)


def _onnx(path: Path) -> Network:
    with needs("text"):
        import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base.
        raise ValueError(f"embed: {path} cannot be loaded ({error})") from None
    wanted = [given.name for given in session.get_inputs()]

    def run(ids: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: inputs.get(name, np.zeros_like(ids)) for name in wanted}
        return np.asarray(session.run(None, feed)[0], np.float32)

    return run
