"""A file of data, which may be compressed or lie within a zip archive."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TextIO

# A compressed file may always unpack to FREE_BYTES. Beyond that, it may unpack to MAX_RATIO times
# the part of it that has been read so far.
FREE_BYTES = 128 << 20
MAX_RATIO = 200

# For each suffix: how such a file begins, and how to open it.
PACKINGS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    ".xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """The file at `path` or, if that is a zip archive, its `member`."""

    path: Path
    member: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}/{self.member}"

    @property
    def name(self) -> str:
        """The file's name once unpacked: `a.csv` for `a.csv.gz`."""
        name = PurePosixPath(self.member or self.path.name)
        return name.stem if name.suffix.lower() in PACKINGS else name.name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def siblings(self) -> "list[Source]":
        """The files of its folder."""
        if self.member is None:
            return members(self.path.parent)
        folder = PurePosixPath(self.member).parent
        return [
            other
            for other in members(self.path)
            if PurePosixPath(other.member or "").parent == folder
        ]

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Its bytes, unpacked as they are read. The content shows the compression."""
        with ExitStack() as stack:
            plain = stream = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                try:
                    entry = stack.enter_context(zipfile.ZipFile(plain)).open(self.member)
                except (RuntimeError, zipfile.BadZipFile) as error:
                    raise ValueError(f"{self}: cannot be unpacked ({error})") from None
                stream = stack.enter_context(io.BufferedReader(_Unpacking(entry, plain, self)))
            for start, unpack in PACKINGS.values():
                if re.match(start, stream.peek(16)):
                    unpacking = _Unpacking(unpack(stream), plain, self)
                    stream = stack.enter_context(io.BufferedReader(unpacking))
                    break
            yield stream

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIO]:
        """Its text: in `encoding`, or as a byte-order mark says, or UTF-8.

        `newline` is as for `open`.
        """
        with self.open() as stream:
            encoding = self.encoding or json.detect_encoding(stream.peek(4)[:4])
            try:
                text = io.TextIOWrapper(stream, encoding, "replace", newline)
            except LookupError:
                raise ValueError(f"encoding: {encoding!r} is not known") from None
            with text:
                yield text

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            if not isinstance(stream.raw, io.FileIO):
                return stream.read()
        # After a peek, `read` would join the buffer to the rest, which copies the whole file.
        return self.path.read_bytes()


class UnpackingError(ValueError):
    """A packed file is damaged or unpacks to too much. The message names the file."""


class _Unpacking(io.RawIOBase):
    """Holds a decompressor to the size limit, and names the file if it fails."""

    def __init__(self, stream: Any, packed: BinaryIO, source: Source) -> None:
        self._stream, self._packed, self._source = stream, packed, source
        self._total = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except _DAMAGE as error:
            raise UnpackingError(f"{self._source}: is damaged or cut short ({error})") from None
        self._total += count
        if self._total > FREE_BYTES and self._total > MAX_RATIO * self._packed.tell():
            raise UnpackingError(
                f"{self._source}: unpacks to more than {FREE_BYTES >> 20} MiB and {MAX_RATIO} "
                "times its size, which is the limit. If it is real data, unpack it first"
            )
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


def source_of(path: "str | os.PathLike[str] | Source") -> Source:
    """`path` as a `Source`, once it is known to be a file."""
    if isinstance(path, Source):
        return path
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"{path}: no such file")
    if not file.is_file():
        raise ValueError(f"{path}: is not a regular file")
    return Source(file)


def is_bundle(path: Path) -> bool:
    """Whether `path` is a folder or a zip archive of files. A workbook is a zip, but one file."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        if file.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return False
    return not {"[Content_Types].xml", "mimetype"} & set(_entries(path))


def members(bundle: Path) -> list[Source]:
    """The files of a folder or a zip archive, by name, without the hidden ones."""
    if bundle.is_dir():
        files = sorted(bundle.iterdir())
        return [Source(file) for file in files if file.is_file() and file.name[0] != "."]
    hidden = re.compile(r"(^|/)(\.[^/.]|__MACOSX/|$)")
    return [Source(bundle, name) for name in sorted(_entries(bundle)) if not hidden.search(name)]


def _entries(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise UnpackingError(f"{path}: is damaged or cut short ({error})") from None
