"""Embeddings kept on disk, so that a file which is read again is not embedded again.

Each model has one SQLite file, named by its fingerprint. A row holds the SHA-256 of a text and
its vector. The text itself is not stored, but a vector tells much about it, so only the user can
read the files.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

VERSION = 1
MAX_BYTES = 2 << 30
"""When one model's vectors take more than this, the oldest are dropped."""
_TEXTS_PER_WRITE = 1000
"""Vectors are stored as they come, so that an interrupted job keeps most of its work."""


class EmbeddingCache:
    """The stored vectors of one model.

    The cache only saves time. If it cannot be read or written, as on a full or read-only disk, it
    acts as an empty one.
    """

    def __init__(self, fingerprint: str) -> None:
        folder = os.environ.get("CBHF_EMBEDDING_CACHE") or user_cache_path("cbhf") / "embeddings"
        name = f"{fingerprint}-v{VERSION}.sqlite"
        self._path = None if folder == "off" else Path(folder).expanduser() / name

    def vectors(
        self,
        texts: Sequence[str],
        embed: Callable[[Sequence[str]], Iterable[tuple[str, NDArray[np.float32]]]],
    ) -> dict[str, NDArray[np.float32]]:
        """The vector of each text. Those that are not stored yet are made by `embed`."""
        vectors = self._get(texts)
        computed = iter(embed([text for text in texts if text not in vectors]))
        while part := dict(islice(computed, _TEXTS_PER_WRITE)):
            self._put(part)
            vectors |= part
        return vectors

    def _get(self, texts: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        """The vectors of those of `texts` that are stored."""
        found = {}
        if self._path:
            with suppress(OSError, sqlite3.Error), _opened(self._path) as database:
                for text in texts:
                    query = "SELECT vector FROM vectors WHERE text_hash = ?"
                    if row := database.execute(query, (_hash(text),)).fetchone():
                        found[text] = np.frombuffer(row[0], "<f4")
        return found

    def _put(self, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        """Store the vector of each text."""
        if not self._path:
            return
        rows = [(_hash(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        with suppress(OSError, sqlite3.Error), _opened(self._path) as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?",
                (MAX_BYTES // len(rows[0][1]),),
            )


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """The database, for the length of one transaction."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)  # SQLite gives its journal the same mode.
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB UNIQUE, vector BLOB)")
        yield database


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
