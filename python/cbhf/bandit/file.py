"""The bandit file: a safetensors file of byte strings, with a version and a checksum."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from cbhf._parts.recipe import to_json

FORMAT = "cbhf-bandit"
VERSION = 2

Blocks = dict[str, NDArray[np.uint8]]


def _checksum(blocks: Blocks) -> NDArray[np.uint8]:
    total = 0
    for name in sorted(blocks):
        total = zlib.crc32(blocks[name].data, zlib.crc32(name.encode(), total))
    return np.frombuffer(total.to_bytes(4, "little"), np.uint8)


def encode(header: Mapping[str, Any], states: Mapping[str, Any]) -> bytes:
    """The file that holds `header` as JSON, and each state's bytes."""
    text = to_json({"format": FORMAT, "version": VERSION, **header})
    named = {**states, "header": text.encode()}
    blocks = {name: np.frombuffer(state, np.uint8) for name, state in named.items()}
    return safetensors.numpy.save({**blocks, "checksum": _checksum(blocks)})


def decode(content: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The inverse of `encode`."""
    try:
        blocks = safetensors.numpy.load(content)
        checksum = blocks.pop("checksum")
        if any(block.dtype != np.uint8 for block in blocks.values()):
            raise KeyError
        whole = np.array_equal(checksum, _checksum(blocks))
    except (safetensors.SafetensorError, KeyError):
        raise ValueError("it is not a saved bandit, or it is cut or damaged") from None
    if not whole:
        raise ValueError("it is damaged: its checksum does not match")
    header = json.loads(blocks.pop("header").tobytes())
    if header.get("format") != FORMAT or header.get("version") not in range(1, VERSION + 1):
        found = f"{header.get('format')} version {header.get('version')}"
        raise ValueError(f"it is {found}; this cbhf reads {FORMAT} versions 1 to {VERSION}")
    return header, {name: blocks.pop(name).tobytes() for name in list(blocks)}
