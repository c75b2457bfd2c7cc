"""An agent, gate, feedback or expert of a study: what it is called, and what identifies it."""

import inspect
import json
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

import cloudpickle

from cbhf._parts.recipe import Recipe, to_json
from cbhf._support.faults import is_installed
from cbhf.agents import as_agent
from cbhf.environments import as_environment
from cbhf.experts import as_expert
from cbhf.feedback import as_feedback
from cbhf.simulation.run import simulated_gate
from cbhf.study.modules import SourceFile, digest, files_of, freshly_imported, pickled_by_value

RESOLVERS: dict[str, Callable[[Any], Any]] = {
    "agent": as_agent,
    "gate": simulated_gate,
    "feedback": as_feedback,
    "expert": as_expert,
}
_PLAIN = bool | int | float | str | bytes | None


@dataclass(frozen=True, eq=False)
class StudyPart:
    """A checked agent, gate, feedback, expert or environment, which can be sent to a worker.

    Attributes:
        label: Its name in results and reports.
        identity: A text that two parts share only if they behave the same.
        recipe: Its recipe, if the part is wholly built in.
        pickled: Otherwise the part itself, pickled with its code.
        sources: `name=digest` for each piece of the user's code that it depends on.
    """

    label: str
    identity: str
    recipe: Any = None
    pickled: bytes = b""
    sources: tuple[str, ...] = ()

    def spec(self) -> Any:
        """The argument for `simulate`."""
        return self.recipe or pickle.loads(self.pickled)


def part_of(kind: str, spec: Any) -> StudyPart:
    """The part that a string, a quality, a class or an object stands for."""
    made = _resolved(kind, spec)
    if isinstance(made, Recipe) and type(made).__module__.startswith("cbhf."):
        with suppress(TypeError):  # A setting may be an object, such as a network.
            settings = json.loads(to_json(made.settings()), parse_int=float)  # 1 is 1.0.
            return StudyPart(str(made), to_json([made.name, settings]), made)
    if isinstance(spec, str):
        return _from_string(kind, spec.strip())

    maker = made if inspect.isroutine(made) else type(made)
    # A built-in part may hold the user's code, such as an objective.
    held = vars(made).values() if type(made).__module__.startswith("cbhf.") else []
    makers = [maker, *(value for value in held if inspect.isfunction(value))]
    files = {name: file for each in makers for name, file in files_of(each.__module__).items()}
    # An object is sent as it is in memory, whatever its file holds, so its code counts too.
    sources = _digests(files) + tuple(
        f"{each.__module__}:{each.__qualname__}={digest(repr([*_code(each)]).encode())}"
        for each in makers
    )
    label, state = _object(kind, made, maker.__name__)
    return StudyPart(label, to_json([state, sources]), None, _pickled(made, spec, files), sources)


def _resolved(kind: str, spec: Any) -> Any:
    return as_environment(spec) if kind == "environment" else RESOLVERS[kind](spec)


def _from_string(kind: str, spec: str) -> StudyPart:
    """The part that `module:Class` names, as its files define it now."""
    sources = _digests(files := files_of(spec.partition(":")[0]))
    with freshly_imported(files):
        pickled = _pickled(_resolved(kind, spec), spec, files)
    return StudyPart(spec, to_json([spec, sources]), None, pickled, sources)


def _digests(files: dict[str, SourceFile]) -> tuple[str, ...]:
    return tuple(f"{name}={digest(files[name].text)}" for name in sorted(files))


def _pickled(part: object, spec: object, files: dict[str, SourceFile]) -> bytes:
    try:
        return pickled_by_value(
            part, [name for name in files if not is_installed(files[name].path)]
        )
    except (pickle.PicklingError, TypeError):
        # Its module holds something such as a lock or a connection, so the worker must import it.
        return pickled_by_value(spec, [])


def _object(kind: str, made: Any, name: str) -> tuple[str, str]:
    """An object's label, and the digest of its state."""
    if inspect.isfunction(made):
        state: Any = [cell.cell_contents for cell in made.__closure__ or ()], made.__defaults__
    elif inspect.ismethod(made):
        state = made.__self__
    else:
        state = made.__reduce_ex__(2)[1:3]
        state = [item for item in state[0] if item is not type(made)], *state[1:]
    try:
        held = digest(cloudpickle.dumps(state))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"{kind}: {name} cannot be sent to a worker: {error}") from None
    settings = getattr(made, "__dict__", {})
    if state in (([], None), ([],)):
        return name, held
    if settings and all(isinstance(value, _PLAIN) for value in settings.values()):
        return f"{name}:{','.join(f'{key}={value}' for key, value in settings.items())}", held
    return f"{name}:{held[:6]}", held


def _code(thing: Any) -> Iterator[object]:
    """The bytecode of a class or a function, with the constants and functions that it refers to."""
    thing = getattr(thing, "fget", getattr(thing, "__func__", thing))
    if isinstance(thing, type):
        for base in thing.__mro__[:-1]:
            for name, member in vars(base).items():
                if not isinstance(member, type) and name != "__slotnames__":
                    yield from (name, *_code(member))
    elif inspect.isfunction(thing):
        named = [thing.__globals__.get(name) for name in thing.__code__.co_names]
        used = [getattr(x, "__code__", x) for x in named if not isinstance(x, type)]
        yield from _code([thing.__code__, *used])
    elif isinstance(thing, CodeType):
        yield from _code([thing.co_code, thing.co_names, thing.co_consts])
    elif isinstance(thing, tuple | list | dict):
        for item in thing.items() if isinstance(thing, dict) else thing:
            yield from () if isinstance(item, type) else _code(item)
    elif isinstance(thing, _PLAIN):
        yield thing
