"""Opens bandit files of versions 1 and 2, which are safetensors files of named byte strings.

The blocks that the core wrote are converted there, in `state::migration`.
"""

import json
import zlib

import numpy as np
import safetensors.numpy

from cbhf.bandit.file import DAMAGED, Header


def read_old_file(content: bytes) -> tuple[Header, list[bytes]]:
    """The header of an old file, and the blocks that `_core.Bandit.migrate` takes.

    Raises:
        ValueError: It is no bandit file, or it is damaged.
    """
    try:
        arrays = safetensors.numpy.load(content)
    except safetensors.SafetensorError:
        raise ValueError(DAMAGED) from None
    if "checksum" not in arrays or any(array.dtype != np.uint8 for array in arrays.values()):
        raise ValueError(DAMAGED)
    blocks = {name: arrays.pop(name).tobytes() for name in sorted(arrays)}
    expected, checksum = blocks.pop("checksum"), 0
    for name, block in blocks.items():
        checksum = zlib.crc32(block, zlib.crc32(name.encode(), checksum))
    if checksum.to_bytes(4, "little") != expected:
        raise ValueError("it is damaged: its checksum does not match")
    header = Header(json.loads(blocks["header"]), blocks["encoder"])
    return header, [blocks[name] for name in ("live", "round", "agent", "gate")]
