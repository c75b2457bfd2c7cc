"""Sentence embeddings, from a model on the Hugging Face hub or in a folder.

`hub` finds a model's folder, `pipeline` reads what the folder says to compute, and `embedder`
computes it. The results equal those of sentence-transformers, scaled to unit length.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cbhf.encoding.embedding import hub
from cbhf.encoding.embedding.cache import EmbeddingCache
from cbhf.encoding.embedding.embedder import load
from cbhf.encoding.embedding.pipeline import Pipeline, read_pipeline

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2:int8"
"""sentence-transformers/all-MiniLM-L6-v2, exported to ONNX with 8-bit weights."""
_DEFAULT_MAX_TOKENS = 256
"""The default model was trained with this limit, which its export does not state."""


@dataclass(eq=False)
class EmbeddingModel:
    """The model that an encoder embeds text with, as a saved bandit records it.

    Its files are found when it is first used, which fills in `revision` and `fingerprint`.

    Attributes:
        name: A model of the Hugging Face hub, or the absolute path of a folder. The ending
            ":int8" selects its quantised weights.
        revision: The commit of a model from the hub.
        fingerprint: A hash of the files and settings that determine the vectors.
        legacy: The bandit was made by cbhf 0.2, which read only some of a model's settings. It
            keeps getting the vectors that it learned from.
    """

    name: str
    revision: str | None = None
    fingerprint: str | None = None
    legacy: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        """The model that a user gives by its name or folder."""
        is_folder = Path(name.removesuffix(":int8")).is_dir()
        return cls(os.path.abspath(name) if is_folder else name)  # noqa: PTH100

    @classmethod
    def restore(cls, saved: str | dict[str, Any]) -> Self:
        """The model from its saved fields. Version 1 of the saved encoder held only the name."""
        return cls(saved, legacy=True) if isinstance(saved, str) else cls(**saved)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EmbeddingModel):
            return False
        if self.fingerprint and other.fingerprint:
            return self.fingerprint == other.fingerprint
        return self.name == other.name

    def can_become(self, other: "EmbeddingModel | None") -> bool:
        """Whether what was learned from this model's vectors holds for those of `other`.

        It does for the default model with and without quantised weights.
        """
        names = {model.name.removesuffix(":int8") for model in (self, other) if model}
        return self == other or bool(other and names == {DEFAULT_MODEL.removesuffix(":int8")})

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # Without `_pipeline`, whose paths hold on this machine only.

    @cached_property
    def known(self) -> dict[str, NDArray[np.float32]]:
        """Vectors that the caller has already, by text. `embed` uses them, and never adds any."""
        return {}

    def embed(self, texts: Sequence[str], *, cache: bool = False) -> NDArray[np.float32]:
        """A row of unit length for each text, or of zeros for a text that the model cannot read.

        Args:
            texts: The texts to embed.
            cache: Whether to look the vectors up on disk, and to keep new ones there.

        Raises:
            ValueError: The model is not the one that was saved, or is of an unsupported kind.
            OSError: The model cannot be found.
        """
        embedder = load(self._pipeline)
        # Each is read once, since another thread may remove it.
        vectors = {text: had for text in texts if (had := self.known.get(text)) is not None}
        new = (text for text in dict.fromkeys(texts) if text not in vectors)
        readable = [text for text in new if embedder.can_read(text)]
        if cache:
            vectors |= EmbeddingCache(self._pipeline.fingerprint).vectors(readable, embedder)
        elif readable:
            vectors.update(embedder(readable))
        rows = np.zeros((len(texts), embedder.width), np.float32)
        for row, text in enumerate(texts):
            rows[row] = vectors.get(text, 0)
        return rows

    @cached_property
    def _pipeline(self) -> Pipeline:
        quantised = self.name.endswith(":int8")
        max_tokens = _DEFAULT_MAX_TOKENS if self.name == DEFAULT_MODEL else None
        for folder, revision in self._folders(self.name.removesuffix(":int8"), quantised):
            pipeline = read_pipeline(folder, quantised, max_tokens, self.legacy)
            if self.fingerprint in (None, pipeline.fingerprint):
                self.revision, self.fingerprint = revision, pipeline.fingerprint
                return pipeline
        raise ValueError(
            f"embed: {self.name} has changed since this bandit learned with it. Put the original "
            "model back, or fit the bandit again"
        )

    def _folders(self, name: str, quantised: bool) -> Iterator[tuple[Path, str | None]]:
        """The folders that may hold the model, each with its revision, in the order to try them."""
        if Path(name).is_dir():
            yield Path(name), None
            return
        if Path(name).is_absolute() or name.startswith("."):
            raise FileNotFoundError(f"embed: the model's folder {name} does not exist")
        repository = name if "/" in name else f"sentence-transformers/{name}"
        # Another library may have cached only part of a model. The hub need not be asked where the
        # fingerprint would show that, or where the model has no settings to lose.
        cached = hub.cached(repository, self.revision, quantised)
        if cached and (self.fingerprint or self.legacy or self.name == DEFAULT_MODEL):
            yield cached, cached.name
        folder = hub.download(repository, self.revision, quantised)
        yield folder, folder.name
