"""Hands a bandit's events to its caller, and applies events to it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from cbhf import events
from cbhf._parts.adapters import gate_part
from cbhf._parts.recipe import to_json
from cbhf.bandit.handle import Handle, as_names
from cbhf.bandit.settings import Limits
from cbhf.decision import Expiry, Name
from cbhf.encoding.candidates import words_of
from cbhf.encoding.contexts import form_of
from cbhf.encoding.matrix import as_csr, lend
from cbhf.gates import as_gate

_NOT_FOR_THE_CORE = ("context", "description", "by", "candidates", "features")
_MOST_NAMED_BY_WORDS = 2000
"""Each word of a name takes a weight for every action, so their cost grows as the square."""


class Journal(Handle):
    """The events of a bandit, going out and coming in."""

    _on_event: Callable[[events.Event], object] | None = None
    _on_expire: Callable[[Expiry], object] | None = None
    _has_listener = False

    @property
    def on_event(self) -> Callable[[events.Event], object] | None:
        """A function that is called with each event, in order, once it has been applied.

        It is not saved, and it is not called for the events that are given to `apply`.
        """
        return self._on_event

    @on_event.setter
    def on_event(self, listener: Callable[[events.Event], object] | None) -> None:
        self._listen(listener, self._on_expire)

    @property
    def on_expire(self) -> Callable[[Expiry], object] | None:
        """A function that is called whenever a decision stops waiting for something."""
        return self._on_expire

    @on_expire.setter
    def on_expire(self, listener: Callable[[Expiry], object] | None) -> None:
        self._listen(self._on_event, listener)

    def _listen(self, on_event: Any, on_expire: Any) -> None:
        with self._lock:
            self._on_event, self._on_expire = on_event, on_expire
            self._has_listener = on_event is not None or on_expire is not None
            self._core.record(on_expire is not None, on_event is not None)

    def _publish(self, requests: Iterable[tuple[Any, Any]] = ()) -> None:
        """Hand the core's new events to the listeners. A request is a context and candidates."""
        if (recorded := self._core.take_events()) is None:
            return
        remaining = iter(requests)
        for fields in json.loads(recorded):
            if fields["kind"] == "decided":
                context, offered = next(remaining)
                fields |= {"context": context, **events.offered_fields(offered)}
            event = events.from_core(fields)
            if self._on_event is not None:
                self._on_event(event)
            if self._on_expire is not None and isinstance(event, events.Expired):
                self._on_expire(Expiry(event.id, event.question, event.reward, event.default))

    def apply(self, event: events.Event) -> None:
        """Apply an event that this bandit or another one gave to `on_event`.

        Nothing is drawn, the clock is not read, and nothing else expires. So the same events, in
        the same order, take a copy of a bandit to exactly the same state.

        Args:
            event: One of `cbhf.events`. If a step of a round names an action that this bandit
                lacks, the action counts as a removed one.

        Raises:
            ValueError: The event does not fit what has happened, such as a second reward for one
                decision. `cbhf.errors` has a subclass for each such rule.
        """
        if not isinstance(event, events.Event):
            raise TypeError(f"event must be one of cbhf.events, not {type(event).__name__}")
        with self._lock:
            self._apply(event, from_journal=True)

    def _now(self) -> float:
        """The time for a new event."""
        return self._core.read_clock(self._clock())

    def _submit(self, event: events.Event) -> int:
        """Like `_apply`, for an event that the caller asks for now. It is published too."""
        taken_back = self._apply(event, from_journal=False)
        if self._on_event is not None:
            self._on_event(event)
        return taken_back

    def _apply(self, event: events.Event, from_journal: bool) -> int:
        """Change the core, and the little state that is kept in Python.

        Returns:
            How many things were retracted or erased.
        """
        match event:
            case events.GateSet():
                settings = replace(self.settings, gate=as_gate(event.gate), horizon=event.horizon)
                self._core.set_gate(gate_part(settings.gate), event.horizon)
                self.settings = settings
            case events.LimitsSet():
                limits = Limits.checked(
                    event.max_open, event.reward_after, event.default_reward, event.answer_within
                )
                self._apply_to_core(replace(event, **vars(limits)), from_journal)
                self.settings = replace(self.settings, limits=limits)
            case events.ActionAdded():
                primer = self._primers([event.description or str(event.action)])
                self._apply_to_core(event, from_journal)
                self._prime([event.action], primer)
                if event.description:
                    self.descriptions[event.action] = event.description
            case events.ActionRenamed() | events.ActionRemoved() | events.ActionsMerged():
                self._apply_to_core(event, from_journal)
                if isinstance(event, events.ActionRenamed) and event.action in self.descriptions:
                    self.descriptions[event.to] = self.descriptions[event.action]
                for action in set(self.descriptions).difference(self.actions):
                    del self.descriptions[action]
            case events.Decided():
                next_round, _ = self._apply_to_core(event, from_journal)
                self._note_context(next_round - 1, event.ask, event.context, event.offered)
            case _:
                return self._apply_to_core(event, from_journal)[1]
        return 0

    def _apply_to_core(self, event: events.Event, from_journal: bool) -> tuple[int, int]:
        fields = event.to_dict()
        context, offered = fields.get("context"), None
        if isinstance(event, events.WithCandidates) and event.candidates is not None:
            context, offered = self._read_round(context, event.offered)
        elif isinstance(event, events.ActionAdded):
            (context,) = self._features_of([(event.action, event.features, event.description)])
        elif context is not None and self._embed is not None:
            context = self._embed(context)
        if isinstance(event, events.OperatorEvent):
            self._listed = None
        text = to_json({key: fields[key] for key in fields if key not in _NOT_FOR_THE_CORE})
        return self._core.apply(text, context, offered, from_journal)

    def _features_of(self, actions: list[tuple[Name, Any, str | None]]) -> list[Any]:
        """For each action, its features as the core takes them, or else its description or name."""
        if self.settings.choices != "features":
            if any(features is not None for _, features, _ in actions):
                raise ValueError("features: this bandit was made without features=, and uses none")
            return [None] * len(actions)
        found = {
            name: description or words_of(name) if features is None else features
            for name, features, description in actions
        }
        return list(self._reader(found).values())

    def _primers(self, descriptions: list[str]) -> "sparse.csr_array[Any] | None":
        """The first example of each new action, if names can help this bandit."""
        if self.settings.choices != "actions":
            return None
        has_room = len(self.actions) + len(descriptions) <= _MOST_NAMED_BY_WORDS
        words = has_room and getattr(self.settings.agent, "learns_names", False)
        return self.contexts.primers(descriptions, words=words)

    def _prime(self, actions: list[Name], rows: "sparse.csr_array[Any] | None") -> None:
        """Teach each new action its first example, which is made from its name."""
        if rows is not None:
            labels = as_csr(sparse.eye_array(len(actions)), "labels")
            self._core.fit((lend(rows), lend(labels)), actions, as_names=True)

    def _note_context(self, round: int, asked: bool, context: Any, offered: Any) -> None:
        """Count a context's missing and unknown columns, and keep it if it is a question's."""
        if self.context_form is None and context is not None:
            self.context_form = form_of(context)
        if self._has_columns:
            self._count_mismatch(context)
        if asked:
            self._keep_context(round, context, offered)

    def _keep_context(self, round: int, context: Any, offered: dict[Any, Any] | None) -> None:
        note = candidates = None
        if (shown := _to_show(context)) is not None:
            note = _as_json(shown)
        if offered is not None:
            ids, features = as_names(offered, "candidates"), map(_to_show, offered.values())
            candidates = _as_json(list(zip(ids, features, strict=True)))
        self._core.annotate(round, note, candidates)


def _to_show(features: Any) -> Any:
    """A text or a dict, which a person can read. Anything else gives None."""
    return features if isinstance(features, str | dict) else None


def _as_json(value: Any) -> str:
    return json.dumps(value, default=_as_json_value, skipkeys=True)


def _as_json_value(value: Any) -> Any:
    """The nearest JSON value to one that `json` does not know."""
    if isinstance(value, set | frozenset):
        return list(value)
    return value.tolist() if isinstance(value, np.number | np.bool | np.ndarray) else str(value)
