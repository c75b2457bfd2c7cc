"""The modules of a user's own parts. They identify a run, and travel with it.

A worker imports them from the text that was hashed, so it needs no copy of the files, and never
runs a newer or an older version than the one that its results are filed under.
"""

import ast
import hashlib
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from cbhf._support.faults import is_installed


class File(NamedTuple):
    """A module's path and content."""

    path: str
    text: bytes


def digest(content: bytes) -> str:
    """A short SHA-256."""
    return hashlib.sha256(content).hexdigest()[:32]


def files_of(module: str) -> dict[str, File]:
    """The module, and those that it imports, however indirectly, from outside any installation."""
    files: dict[str, File] = {}
    waiting, seen = [module], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if (path := _path(name)) is None or (name != module and is_installed(path)):
            continue
        files[name] = File(path, Path(path).read_bytes() if path else b"")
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


def _is_package(file: File) -> bool:
    return not file.path or Path(file.path).name == "__init__.py"


def _imports(text: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


class _Shipped(MetaPathFinder, Loader):
    """Imports modules from the text that came with a run."""

    def __init__(self) -> None:
        self.files: dict[str, File] = {}
        self.lock = threading.Lock()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (file := self.files.get(name)) is None:
            return None
        folders = [str(Path(file.path).parent)] if _is_package(file) else None
        return spec_from_file_location(
            name, file.path, loader=self, submodule_search_locations=folders
        )

    def exec_module(self, module: ModuleType) -> None:
        file = self.files[module.__name__]
        exec(compile(file.text, file.path, "exec"), vars(module))


_shipped = _Shipped()


def install(files: Mapping[str, File]) -> None:
    """From now on, this process imports these modules from their text."""
    with _shipped.lock:
        if all(_shipped.files.get(name) == file for name, file in files.items()):
            return
        if _shipped not in sys.meta_path:
            sys.meta_path.insert(0, _shipped)
        _shipped.files |= files
        for name in _shipped.files:
            sys.modules.pop(name, None)
