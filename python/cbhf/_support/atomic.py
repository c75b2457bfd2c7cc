"""Files that appear whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a hidden path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{path}: it is a folder or a device, not a file")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    # Writers choose the format by the name's end, and the whole name may be as long as any can be.
    draft = target.with_name(f".{secrets.token_hex(6)}.{target.name[-50:]}")
    try:
        draft.touch(mode=0o666 if mode is None else 0o600)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
