"""The modules of a user's own parts. Their digests identify a run, and their code goes with it.

The code is pickled by value, so a worker needs no copy of the files. Nor can it run a newer or an
older version than the one that its results are filed under.
"""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import cloudpickle

from cbhf._support.faults import is_installed


class SourceFile(NamedTuple):
    """A module's path and content."""

    path: str
    text: bytes


def digest(content: bytes) -> str:
    """A short SHA-256."""
    return hashlib.sha256(content).hexdigest()[:32]


def files_of(module: str) -> dict[str, SourceFile]:
    """The module and all that it imports, directly or not, except for installed packages."""
    files: dict[str, SourceFile] = {}
    waiting, seen = [module], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if (path := _path(name)) is None or (name != module and is_installed(path)):
            continue
        files[name] = SourceFile(path, Path(path).read_bytes() if path else b"")
        package = name if _is_package(files[name]) else name.rpartition(".")[0]
        waiting += [package, *_imports(files[name].text, package)]
    return files


def _path(name: str) -> str | None:
    """A module's Python file, found without importing it; empty for a folder without one."""
    top, *rest = name.split(".")
    if not top or top == "cbhf":
        return None
    if top == "__main__":
        main = getattr(sys.modules[top], "__file__", "")
        return main if not rest and Path(main).is_file() else None
    try:
        spec = find_spec(top)
    except ValueError:  # Some libraries leave modules without a spec in sys.modules.
        return None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec and spec.origin is None and (folders := list(spec.submodule_search_locations or ())):
        return None if is_installed(folders[0]) else ""
    return spec.origin if spec and spec.origin and spec.origin.endswith(".py") else None


def _is_package(file: SourceFile) -> bool:
    return not file.path or Path(file.path).name == "__init__.py"


def _imports(text: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


_imported: dict[tuple[SourceFile, ...], dict[str, ModuleType]] = {}
"""The modules that `freshly_imported` made from each version of some files."""


@contextmanager
def freshly_imported(files: Mapping[str, SourceFile]) -> Iterator[None]:
    """Meanwhile, importing one of these modules gives what its file holds now.

    Python would otherwise keep the version that it imported first, as a notebook does for hours.
    """
    names = [name for name, file in files.items() if not is_installed(file.path)]
    before = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    if (version := tuple(files.values())) not in _imported:
        # Cached bytecode misses an edit that keeps a file's size and comes within the same second.
        for path in filter(None, (files[name].path for name in names)):
            with suppress(OSError):
                Path(cache_from_source(path)).unlink()
    sys.modules.update(_imported.get(version, {}))
    try:
        yield
    finally:
        _imported[version] = {name: sys.modules.pop(name) for name in names if name in sys.modules}
        sys.modules.update(before)


def pickled_by_value(part: object, modules: Iterable[str]) -> bytes:
    """Pickle `part` together with the classes and functions that it uses from these modules."""
    with ExitStack() as registered:
        for name in set(modules) & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        pickled: bytes = cloudpickle.dumps(part)
    return pickled
