"""The cache of downloaded files. A file enters it only once its checksum is right."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cbhf._support.atomic import replacing
from cbhf.data.source import PACKINGS, Source, UnpackingError

if TYPE_CHECKING:
    from rich.progress import Progress

TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Remote:
    """A file's place in the cache, its address, and the SHA-256 of its unpacked content."""

    place: str
    address: str
    sha256: str


def cache_folder(folder: str | os.PathLike[str] | None = None) -> Path:
    """`folder`; else `CBHF_DATA`; else the user's cache folder."""
    if chosen := folder or os.environ.get("CBHF_DATA"):
        return Path(chosen).expanduser()
    import pooch  # type: ignore[import-untyped]

    return Path(pooch.os_cache("cbhf"))


def cached(remote: Remote, folder: Path) -> Path | None:
    """A copy with the right content: in its place or directly in `folder`, and perhaps packed."""
    for place in (remote.place, Path(remote.place).name):
        for packing in ("", *PACKINGS):
            path = folder / (place + packing)
            if path.is_file() and _is_intact(path, remote):
                return path
    return None


def fetched(remotes: list[Remote], folder: Path) -> list[Path]:
    """The paths of these files, downloading those that `folder` lacks."""
    paths = {remote: cached(remote, folder) for remote in remotes}
    for remote in remotes:
        try:
            paths[remote] = paths[remote] or _download(remote, folder / remote.place)
        except OSError as error:
            lacking = [remote for remote in remotes if paths[remote] is None]
            raise OSError(_by_hand(lacking, folder, error)) from error
    return [path for path in paths.values() if path]


def _by_hand(lacking: list[Remote], folder: Path, error: OSError) -> str:
    import requests

    cause = str(error)
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        cause = "the connection failed"
    if (wrong := folder / lacking[0].place).is_file():
        cause += f", and {wrong} does not match its checksum"
    steps = "; ".join(f"save {_address(remote)} as {folder / remote.place}" for remote in lacking)
    return (
        f"could not download {Path(lacking[0].place).name}: {cause}. To do it by hand: {steps} "
        "(or set CBHF_DATA to a folder that holds them)"
    )


def _address(remote: Remote) -> str:
    mirror = os.environ.get("CBHF_MIRROR")
    return f"{mirror.rstrip('/')}/{remote.place}" if mirror else remote.address


def _is_intact(path: Path, remote: Remote) -> bool:
    try:
        with Source(path).open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == remote.sha256
    except UnpackingError:
        return False


def _download(remote: Remote, path: Path) -> Path:
    import pooch
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    path.parent.mkdir(parents=True, exist_ok=True)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    progress = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())
    with replacing(path) as draft, progress:
        download = pooch.HTTPDownloader(
            progressbar=_Bar(progress, path.name), chunk_size=1 << 16, timeout=TIMEOUT_SECONDS
        )
        download(_address(remote), draft, None)
        if not _is_intact(draft, remote):
            raise OSError("what arrived does not match its checksum")
        if path.exists() and not _is_intact(path, remote):
            _set_aside(path)
    return path


def _set_aside(path: Path) -> None:
    """A file with other content may be the user's own, so it is renamed, not overwritten."""
    aside = path
    while aside.exists():
        aside = aside.with_name(f"{aside.name}.old")
    path.rename(aside)
    print(f"{path} did not match its checksum, and is kept as {aside.name}", file=sys.stderr)


class _Bar:
    """A rich progress bar with the interface that pooch expects."""

    total = 0

    def __init__(self, progress: "Progress", name: str) -> None:
        self._progress, self._task = progress, progress.add_task(name, total=None)

    def update(self, count: int) -> None:
        self._progress.update(self._task, advance=count, total=self.total or None)

    def reset(self) -> None:
        if self.total:
            self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop_task(self._task)
