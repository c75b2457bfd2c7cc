"""An agent, gate, feedback or expert of a study: what it is called, and what identifies it."""

import inspect
import json
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import cloudpickle

from cbhf._parts.recipe import Recipe, to_json
from cbhf.agents import as_agent
from cbhf.experts import as_expert
from cbhf.feedback import as_feedback
from cbhf.simulation.run import simulated_gate
from cbhf.study.modules import File, digest, files_of

RESOLVERS: dict[str, Callable[[Any], Any]] = {
    "agent": as_agent,
    "gate": simulated_gate,
    "feedback": as_feedback,
    "expert": as_expert,
}
_PLAIN = bool | int | float | str | bytes | None


@dataclass(frozen=True, eq=False)
class Part:
    """A checked part."""

    label: str
    identity: str
    """The same for two parts only if they behave the same."""
    recipe: Any = None
    """The recipe, if the part is wholly built in."""
    packed: bytes = b""
    """Otherwise its string or object, which can be unpickled once `files` are installed."""
    files: Mapping[str, File] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    """`name=digest` for each piece of the user's code that it rests on."""

    def spec(self) -> Any:
        """What `simulate` is given."""
        return self.recipe or pickle.loads(self.packed)


def part_of(kind: str, spec: Any) -> Part:
    """The part that a string, a quality, a class or an object stands for."""
    made = RESOLVERS[kind](spec)
    if isinstance(made, Recipe) and type(made).__module__.startswith("cbhf."):
        with suppress(TypeError):  # A setting may be an object, such as a network.
            settings = json.loads(to_json(made.settings()), parse_int=float)  # 1 is 1.0.
            return Part(str(made), to_json([made.name, settings]), made)

    maker = made if inspect.isroutine(made) else type(made)
    module = spec.strip().partition(":")[0] if isinstance(spec, str) else maker.__module__
    files = files_of(module)
    sources = [f"{name}={digest(files[name].text)}" for name in sorted(files)]
    if isinstance(spec, str):
        label = state = spec = spec.strip()
    else:
        # A class of a script or a notebook travels as it is in memory, whatever its file holds.
        sources.append(f"{module}:{maker.__qualname__}={digest(repr([*_code(maker)]).encode())}")
        files.pop("__main__", None)
        label, state = _object(kind, made, maker.__name__)
    return Part(label, to_json([state, sources]), None, cloudpickle.dumps(spec), files, (*sources,))


def _object(kind: str, made: Any, name: str) -> tuple[str, str]:
    """An object's label, and the digest of all that it holds."""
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
    """What a class or a function does, with the constants and functions that it names."""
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
