"""What a bandit takes as a context, and how that becomes a row of features."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core
from cbhf.encoding.embedding import DEFAULT_MODEL, EmbeddingModel
from cbhf.encoding.matrix import as_csr

Embed = bool | str | os.PathLike[str]
"""Whether text is embedded, or by which model: a name on the Hugging Face hub, or a folder."""

ContextForm = Literal["text", "dict", "vector", "unknown"]
"""How contexts are given. With no table to say otherwise, each form has features of its own."""

STATE_VERSION = 2
_WORD = re.compile(r"[^\W\d_]{3}|[^\W\d_\x00-\u024f]")
"""Three Latin letters in a row, or one letter of another script."""
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


def form_of(context: object) -> ContextForm:
    """The form of one context."""
    if isinstance(context, str):
        return "text"
    return "dict" if isinstance(context, Mapping) or hasattr(context, "keys") else "vector"


def name_as_text(name: str) -> str | None:
    """The words of a name such as "lost_card" or "lostCard"; None for a code such as "s17"."""
    return _WORD_BREAK.sub(" ", name) if _WORD.search(name) else None


class Contexts:
    """The encoder of a bandit or a data set. `Contexts()` takes any context.

    >>> Contexts().encode(["card lost", {"amount": 12.5, "country": "DE"}]).shape
    (2, 1048576)
    """

    def __init__(self, embed: Embed = False, *, core: _core.Encoder | None = None) -> None:
        if not isinstance(embed, bool | str | os.PathLike):
            raise TypeError(f"embed must be True, False, a model's name or a folder, not {embed!r}")
        self.core = _core.Encoder() if core is None else core
        self.embedding: EmbeddingModel | None = None
        if embed:
            name = DEFAULT_MODEL if embed is True else os.fspath(embed)
            self.embedding = EmbeddingModel.named(name)

    @property
    def model(self) -> str | None:
        """The name or folder of the model that embeds text, if there is one."""
        return self.embedding.name if self.embedding else None

    @classmethod
    def of_width(cls, width: int) -> Self:
        """The encoder that takes vectors of `width` numbers, and nothing else."""
        return cls(core=_core.Encoder.of_width(width))

    def __repr__(self) -> str:
        return f"<Contexts: {self.core.expects}{f'; embedded by {self.model}' * bool(self.model)}>"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Contexts)
            and self.embedding == other.embedding
            and self.core.to_bytes() == other.core.to_bytes()
        )

    def __hash__(self) -> int:
        return hash(self.core.to_bytes())

    @property
    def embed(self) -> Callable[[Any], Any] | None:
        """What turns a live context into one that `core` takes; None if nothing has to."""
        return self._embed_one if self.model else None

    def encode(self, batch: Any, *, cache: bool = False) -> "sparse.csr_array[np.float32]":
        """One row for each context of a matrix, a frame or a sequence.

        With `cache`, embeddings are kept on disk. That is for data sets, never for live contexts.
        """
        if hasattr(batch, "columns") or hasattr(batch, "frame"):
            return self._encode_table(batch, cache)
        if isinstance(batch, str | bytes | Mapping) or not isinstance(batch, Iterable):
            kind = type(batch).__name__
            raise TypeError(f"contexts must be a matrix, a frame or a sequence, not one {kind}")
        if sparse.issparse(batch) or (
            isinstance(batch, np.ndarray) and batch.dtype.kind not in "OUT"
        ):
            rows = as_csr(batch, "contexts")
            width = rows.shape[1]
            if self.core.width not in (None, width):
                raise ValueError(f"contexts have {width} values each; expected {self.core.expects}")
            if not self.core.has_columns or self.core.is_encoded(width):
                return rows
            # A table of numbers takes the rows one by one, before float32 has rounded them.
            batch = batch if isinstance(batch, np.ndarray) else cast(Any, batch).tocsr()
        contexts = list(batch)
        rows = self._as_matrix(*self.core.encode(contexts))
        if not self.model or rows.shape[1] > self.core.WIDTH:  # Or they are features already.
            return rows
        return self._with_embeddings(rows, [self.core.passage(one) for one in contexts], cache)

    def primers(
        self, descriptions: Sequence[str], *, words: bool = False
    ) -> "sparse.csr_array[np.float32] | None":
        """For each action's name or description, the row that it starts from.

        The rows hold any embedding and, with `words`, the words too. There are none where the
        contexts have no text, or where the names are codes such as "a" or "s17".
        """
        texts = [_WORD_BREAK.sub(" ", text) for text in descriptions]
        words = words and self.core.may_have_text and any(map(_WORD.search, texts))
        if not (words or self.model):
            return None
        rows = self._as_matrix(*_core.Encoder().encode([text * words for text in texts]))
        return self._with_embeddings(rows, texts) if self.model else rows

    def state(self) -> bytes:
        """All that `restore` needs: a line of JSON, then the core's bytes."""
        model = asdict(self.embedding) if self.embedding else None
        # Version 2 changed only how a model is recorded, and studies hash these bytes as keys.
        head = json.dumps({"version": STATE_VERSION if model else 1, "model": model})
        return head.encode() + b"\n" + self.core.to_bytes()

    @classmethod
    def restore(cls, state: bytes) -> Self:
        """The encoder that gave `state`. Its model is loaded when it is first needed."""
        head, _, core = state.partition(b"\n")
        try:
            fields = json.loads(head)
            version, model = fields["version"], fields["model"]
            embedding = EmbeddingModel.restore(model) if model else None
        except (ValueError, KeyError, TypeError):
            raise ValueError("the saved encoder is damaged") from None
        if version not in (1, STATE_VERSION):
            raise ValueError(f"the saved encoder has version {version}; expected {STATE_VERSION}")
        restored = cls(core=_core.Encoder.from_bytes(core))
        restored.embedding = embedding
        return restored

    def embeddings(self, passages: Sequence[str], cache: bool = False) -> NDArray[np.float32]:
        """The embeddings of texts, in which each value is about 1 in size, as a word's count is.

        At unit length they would drown among the words, for an agent that does not standardise.
        """
        assert self.embedding is not None
        vectors = self.embedding.embed(passages, cache=cache)
        return vectors * np.float32(vectors.shape[1] ** 0.5)

    def _embed_one(self, context: Any) -> Any:
        passage = self.core.passage(context)
        return _core.Embedded(context, self.embeddings([passage])[0]) if passage else context

    def _encode_table(self, given: Any, cache: bool) -> "sparse.csr_array[np.float32]":
        import polars as pl

        from cbhf.encoding.cells import cells_of, plain_numbers
        from cbhf.encoding.frames import as_frame, with_objects_parsed
        from cbhf.encoding.table import Table

        table = given if isinstance(given, Table) else Table(as_frame(given))
        frame = table.frame
        if self.core.width is not None and all(kind.is_numeric() for kind in frame.dtypes):
            return self.encode(frame.to_numpy())
        named = filter(self.core.has_object, frame.columns)
        if objects := {name for name in named if frame[name].dtype == pl.String}:
            frame = with_objects_parsed(frame, objects)
        parsed = table.parsed or {n: x.parsed for n, x in plain_numbers(frame, text=False).items()}
        cells = [
            (name, parsed[name].cells if name in parsed else cells_of(frame[name]))
            for name in frame.columns
            if not self.core.ignores(name)
        ]
        if not cells:  # The core refuses a row that has only unknown columns.
            self.core.encode([dict.fromkeys(frame.columns)])
        rows = self._as_matrix(*self.core.encode_columns(cells, frame.height, table.place))
        if not self.model:
            return rows
        records = frame.fill_nan(None).iter_rows(named=True)
        return self._with_embeddings(rows, [self.core.passage(record) for record in records], cache)

    def _as_matrix(
        self, values: NDArray[np.float32], indices: NDArray[np.uint32], starts: NDArray[np.int64]
    ) -> "sparse.csr_array[np.float32]":
        width = self.core.width
        if width is None:  # An open encoder's vectors may be wider than its hashes.
            width = max(self.core.WIDTH, int(indices.max(initial=0)) + 1)
        # With 64-bit starts, SciPy would widen the indices to match.
        narrow = starts.astype(np.int32) if len(values) < 2**31 else starts
        rows = sparse.csr_array((values, indices.view(np.int32), narrow), (len(starts) - 1, width))
        rows.has_canonical_format = True
        return rows

    def _with_embeddings(
        self, rows: "sparse.csr_array[np.float32]", passages: Sequence[str], cache: bool = False
    ) -> "sparse.csr_array[np.float32]":
        embeddings = sparse.csr_array(self.embeddings(passages, cache))
        return as_csr(sparse.hstack([rows, embeddings], format="csr"), "embeddings")
