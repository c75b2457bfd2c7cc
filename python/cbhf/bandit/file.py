"""The bandit file, which is written and read as a stream. docs/formats.md describes it."""

import json
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from cbhf._parts.recipe import to_json

VERSION = 3

_SIGNATURE = re.compile(rb"cbhf-bandit (\d{3})\n")
_SIGNATURE_BYTES = 16
_FRAME = struct.Struct("<II")
"""What precedes each chunk: its length, and the CRC-32 of all the chunks up to its end."""
_CHUNK_BYTES = 1 << 20

DAMAGED = "it is not a saved bandit, or it is cut or damaged"


class Readable(Protocol):
    """A binary file that is open for reading. It need not be seekable."""

    def read(self, size: int = ..., /) -> bytes:
        """Give up to `size` bytes, or all that are left."""


class Writable(Protocol):
    """A binary file that is open for writing. It need not be seekable."""

    def write(self, content: bytes, /) -> object:
        """Take all of `content`."""


@dataclass
class Header:
    """What a file holds besides the state of the core.

    Attributes:
        fields: The settings, the provenance and other JSON values, by name.
        encoder: The saved state of the bandit's `Contexts`.
    """

    fields: dict[str, Any]
    encoder: bytes


class Writer:
    """Writes one file: a signature, then three sections, each a run of chunks and an empty one."""

    def __init__(self, file: Writable) -> None:
        self._file, self._checksum = file, 0

    def write(self, header: Header, save_core: Callable[[Callable[[bytes], None]], None]) -> None:
        """Write it all. `save_core` is given the function that takes each of its chunks."""
        sections = to_json(header.fields).encode(), header.encoder
        self._file.write(b"cbhf-bandit %03d\n" % VERSION)
        for section in sections:
            for start in range(0, len(section), _CHUNK_BYTES):
                self._write_chunk(section[start : start + _CHUNK_BYTES])
            self._write_chunk(b"")
        save_core(self._write_chunk)
        self._write_chunk(b"")

    def _write_chunk(self, chunk: bytes) -> None:
        self._checksum = zlib.crc32(chunk, self._checksum)
        self._file.write(_FRAME.pack(len(chunk), self._checksum))
        self._file.write(chunk)


class Reader:
    """Reads what `Writer` wrote. No chunk is handed on before its checksum has been verified.

    Attributes:
        start: The first bytes of the file, which have been read already.
        has_signature: False for a file of version 1 or 2, and for one that is no bandit file.

    Raises:
        ValueError: The file is of a later version.
    """

    def __init__(self, file: Readable) -> None:
        self._file, self._checksum = file, 0
        self.start = self._read_exactly(_SIGNATURE_BYTES)
        signature = _SIGNATURE.fullmatch(self.start)
        self.has_signature = signature is not None
        if signature and (version := int(signature[1])) != VERSION:
            raise ValueError(f"it has version {version}; this cbhf reads versions 1 to {VERSION}")

    def read_header(self) -> Header:
        """The first two sections."""
        return Header(json.loads(self.read_section()), self.read_section())

    def read_section(self) -> bytes:
        """What is left of the present section."""
        return b"".join(iter(self.read_chunk, b""))

    def read_chunk(self) -> bytes:
        """The next chunk, which is empty at the end of a section."""
        size, checksum = _FRAME.unpack(self._read_exactly(_FRAME.size))
        if size > _CHUNK_BYTES:
            raise ValueError(DAMAGED)
        chunk = self._read_exactly(size)
        self._checksum = zlib.crc32(chunk, self._checksum)
        if checksum != self._checksum:
            raise ValueError("it is damaged: its checksum does not match")
        return chunk

    def _read_exactly(self, size: int) -> bytes:
        content = b""
        while len(content) < size:
            if not (more := self._file.read(size - len(content))):
                raise ValueError(DAMAGED)
            content += more
        return content
