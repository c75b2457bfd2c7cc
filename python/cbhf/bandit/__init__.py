"""The live bandit: making it, changing it, teaching it from data, and saving it."""

import io
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbhf import _core
from cbhf._parts.recipe import to_json
from cbhf._support.arguments import Duration
from cbhf._support.atomic import replacing
from cbhf.agents import AgentLike, as_agent
from cbhf.bandit.addressing import Addressing
from cbhf.bandit.corrections import Corrections
from cbhf.bandit.explanation import Explaining
from cbhf.bandit.file import Header, Readable, Reader, Writable, Writer
from cbhf.bandit.handle import Clock, as_name
from cbhf.bandit.migration import read_old_file
from cbhf.bandit.rounds import Rounds
from cbhf.bandit.settings import Limits, Settings
from cbhf.data.dataset import Dataset
from cbhf.decision import Name
from cbhf.encoding.action_names import action_key, declared_actions, find_actions
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.matrix import lend
from cbhf.environments.candidates import CandidateData
from cbhf.feedback import FeedbackLike, as_feedback
from cbhf.gates import GateLike, as_gate
from cbhf.pricing import Experts

__all__ = ["Bandit", "Clock"]

_CALIBRATION_ROWS = 1000
"""The most rows on which `fit` calibrates the confidence before it learns them."""


class Bandit(Rounds, Addressing, Corrections, Explaining):
    """A contextual bandit that asks an expert only when it is unsure.

    Args:
        actions: The names of the actions, which are strings or integers, or their number.
            With none, each decision brings its own candidates.
        agent: What learns and chooses: a recipe, a short string, or an agent of your own.
        gate: What decides whether to ask, such as "budget:0.1" or "budget:60/day".
        feedback: How an answer changes the action and what is learned.
        fallback: The action for contexts that fit no other. It is added if it is not listed.
        experts: The price of each expert's answers, by name. Each question is then addressed to the
            one who is best worth their price, and a doubtful answer is passed on to a dearer one.
        horizon: The number of rounds to come, if it is known.
        seed: Determines every random draw.
        reward_after: How long a decision waits for its reward; by default, for ever.
        default_reward: The reward that it is given when that time is up.
        answer_within: How long a question waits before it is withdrawn and refunded; by default
            `reward_after`.
        max_open: The most decisions that may be open. Past this, the oldest expires.
        embed: True to embed text with the default model, or the name or folder of another.
        descriptions: For some actions, a text that the action starts from in place of its name.
        features: For some actions, a dict, a text or a vector. The actions then share what they
            learn, as candidates do. One that is left out has the words of its name.
        clock: A function that gives the time in seconds.

    Attributes:
        settings: The recipes and limits in force.
        contexts: The encoder that turns contexts into features.
        descriptions: The descriptions of the actions that have one. A language model is shown them.
        provenance: JSON values that are saved with the bandit, such as what it was trained on.

    >>> bandit = Bandit(["billing", "cards", "fraud"], gate="always")
    >>> decision = bandit.decide("someone else used my card")
    >>> decision = bandit.advise(decision, ["fraud"], expert="ann")
    >>> bandit.reward(decision, 1.0)
    >>> bandit.best("someone used my card")
    'fraud'
    """

    def __init__(
        self,
        actions: int | Iterable[Name] | None = None,
        agent: AgentLike = "auto",
        gate: GateLike = "budget",
        feedback: FeedbackLike = "teach",
        *,
        fallback: Name | None = None,
        experts: Experts | None = None,
        horizon: int | None = None,
        seed: int = 0,
        reward_after: Duration | None = None,
        default_reward: float | None = None,
        answer_within: Duration | None = None,
        max_open: int = 100_000,
        embed: Embed | Contexts = False,
        descriptions: Mapping[Any, str] | None = None,
        features: Mapping[Any, Any] | None = None,
        clock: Clock = time.time,
    ) -> None:
        if actions is None and (fallback is not None or descriptions or features is not None):
            raise ValueError("fallback, descriptions and features need a list of actions")
        if not isinstance(features, Mapping | None):
            raise TypeError(f"features must be a dict by action, not {type(features).__name__}")
        names = [] if actions is None else declared_actions(actions)
        if fallback is not None:
            fallback = as_name(fallback, "fallback")
            (place,) = find_actions([fallback], names)
            if place is None:
                names = [*names, fallback]
            else:
                fallback = names[place]
        fixed = "actions" if features is None else "features"
        choices: Any = "candidates" if actions is None else fixed
        descriptions, features = descriptions or {}, features or {}
        for argument, given in {"descriptions": descriptions, "features": features}.items():
            if unknown := set(given).difference(names):
                raise ValueError(f"{argument}: there is no action {unknown.pop()!r}")
        limits = Limits.checked(max_open, reward_after, default_reward, answer_within)
        recipes = as_agent(agent), as_gate(gate), as_feedback(feedback)
        settings = Settings(*recipes, horizon, seed, limits, choices)
        contexts = embed if isinstance(embed, Contexts) else Contexts(embed)
        parts = settings.parts(contexts.core)
        core = _core.Bandit(names, parts, to_json(vars(limits)), horizon, seed)
        if fallback is not None:
            core.set_fallback(fallback)
        self._start(core, settings, contexts, clock)
        self.descriptions.update(descriptions)
        if experts is not None:
            self.set_experts(experts)
        self._check_prices(settings.gate)
        self._prime(names, self._primers([descriptions.get(a, str(a)) for a in names]))
        if choices == "features":
            described = [(a, features.get(a), descriptions.get(a)) for a in names]
            core.describe_actions(self._features_of(described))

    def fit(self, data: Dataset | CandidateData) -> Self:
        """Learn from every label of a data set. This spends nothing of the budget.

        From now on the bandit reads contexts as the data set does. A random fifth of the rows, up
        to 1,000, is learned last, and calibrates the confidence before that.

        Args:
            data: Its actions are matched to the bandit's by name, and new ones are added. A bandit
                that was made with a number of actions matches them by position instead. A bandit
                that takes candidates needs a `CandidateData`, and learns its rewards and advice.

        Returns:
            The bandit itself.

        Raises:
            ValueError: The data has other columns than the bandit takes, or learning is off.
        """
        wanted = CandidateData if self.takes_candidates else Dataset
        if not isinstance(data, wanted):
            problem = f"data must be a {wanted.__name__}, not {type(data).__name__}"
            if isinstance(data, Dataset | CandidateData):
                maker = "Bandit(data.actions)" if isinstance(data, Dataset) else "Bandit()"
                problem += f". This bandit cannot take it; {maker} makes one that can"
            raise TypeError(problem)
        if isinstance(data, CandidateData):
            return self._fit_candidates(data)
        with self._lock:
            self._check_learning()
            names, known = _matched(data.actions, self.actions), set(self.actions)
            self._adopt(data.encoder)
            self.context_form = self.context_form or "unknown"
            for name in dict.fromkeys(names):
                if name not in known:
                    self.add_action(name)
            order = np.random.default_rng(self.settings.seed).permutation(len(data))
            last, first = np.split(order, [min(len(data) // 5, _CALIBRATION_ROWS)])
            steps = [(self._core.fit, first), (self._core.calibrate, last), (self._core.fit, last)]
            for step, rows in steps:
                if len(rows):
                    step((lend(data.features[rows]), lend(data.labels[rows])), names)
            self._keep_rows(data)
        return self

    def _fit_candidates(self, data: CandidateData) -> Self:
        with self._lock:
            self._check_learning()
            self._adopt(data.encoder, data.candidate_encoder)
            self.context_form = self.context_form or "unknown"
            columns = data.rewards, data.places, data.probabilities, data.advised
            self._core.fit_candidates(*data.for_core(), *columns)
        return self

    def fit_log(self, log: Any, **options: Any) -> Self:
        """Learn from the rewards and answers of past rounds. This spends nothing of the budget.

        Args:
            log: A `cbhf.logs.Log`, or any source that `cbhf.logs.read` takes.
            options: Options for `cbhf.logs.read`.

        Returns:
            The bandit itself.

        Raises:
            ValueError: The log has an action or columns that the bandit lacks, or learning is off.
        """
        from cbhf.logs.warm_start import fit_log

        with self._lock:
            self._check_learning()
            fit_log(self, log, **options)
        return self

    def _check_learning(self) -> None:
        if not self.learning:
            raise ValueError("learning is switched off; set bandit.learning = True to fit it")

    def _adopt(self, contexts: Contexts, candidate_encoder: Contexts | None = None) -> None:
        """Take up the encoders of some data."""
        _check_readable(self.contexts, contexts)
        if candidate_encoder is not None:
            _check_readable(self.candidate_encoder, candidate_encoder)
        elif self.settings.choices == "features":
            candidate_encoder = self.candidate_encoder  # It has read the actions already.
        self._use(self.contexts if contexts == self.contexts else contexts, candidate_encoder)

    # Saving

    def save(self, path: str | os.PathLike[str] | Writable) -> None:
        """Write the whole bandit, open decisions included, as a stream. The file holds no code.

        Args:
            path: A path, which is replaced atomically, or a binary file that is open for writing.
        """
        if isinstance(path, str | os.PathLike):
            with replacing(path) as draft, draft.open("wb") as file:
                return self.save(file)
        with self._lock:
            fields: dict[str, Any] = {
                "settings": self.settings.to_saved(),
                "provenance": self.provenance,
                "descriptions": list(self.descriptions.items()),
                "context_form": self.context_form,
                "missing": self._missing,
                "unknown": self._unknown,
            }
            if self.settings.choices != "actions":
                fields["candidate_encoder"] = self.candidate_encoder.state().decode()
            return Writer(path).write(Header(fields, self.contexts.state()), self._core.save)

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        self.save(file := io.BytesIO())
        return file.getvalue()

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | Readable,
        *,
        agent: AgentLike | None = None,
        gate: GateLike | None = None,
        feedback: FeedbackLike | None = None,
        clock: Clock = time.time,
    ) -> Self:
        """Load a bandit that this or any earlier release saved.

        Args:
            path: A path, or a binary file that is open for reading.
            agent: If the saved agent is your own, its class or an instance.
            gate: The same for the gate.
            feedback: The same for the feedback.
            clock: A function that gives the time in seconds.

        Raises:
            ValueError: The file is damaged, is from a later release, or needs a part of your own.
        """
        own = {"agent": agent, "gate": gate, "feedback": feedback}
        if not isinstance(path, str | os.PathLike):
            return cls._read(path, own, clock)
        try:
            with Path(path).open("rb") as file:
                return cls._read(file, own, clock)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @classmethod
    def from_bytes(cls, content: bytes, **options: Any) -> Self:
        """The inverse of `to_bytes`. It takes the options of `load`."""
        return cls.load(io.BytesIO(content), **options)

    @classmethod
    def _read(cls, file: Readable, own: dict[str, Any], clock: Clock) -> Self:
        reader = Reader(file)
        if reader.has_signature:
            header = reader.read_header()
            contexts = Contexts.restore(header.encoder)
            settings = Settings.from_saved(header.fields["settings"], **own)
            core = _core.Bandit.restore(
                settings.parts(contexts.core), settings.seed, reader.read_chunk
            )
            reader.read_section()  # The mark at its end shows that the file is whole.
        else:
            header, blocks = read_old_file(reader.start + file.read())
            contexts = Contexts.restore(header.encoder)
            settings = Settings.from_saved(header.fields["settings"], **own)
            core = _core.Bandit.migrate(settings.parts(contexts.core), settings.seed, blocks)
        bandit = cls.__new__(cls)
        bandit._start(core, settings, contexts, clock)
        if saved := header.fields.get("candidate_encoder"):
            bandit._use(contexts, Contexts.restore(saved.encode()))
        bandit.provenance = header.fields["provenance"]
        bandit.descriptions.update(header.fields.get("descriptions", ()))
        bandit.context_form = header.fields.get("context_form", "unknown")
        bandit._missing.update(header.fields["missing"])
        bandit._unknown.update(header.fields.get("unknown", {}))
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {kind: getattr(self.settings, kind) for kind in ("agent", "gate", "feedback")}
        return _unpickle, (type(self), self.to_bytes(), parts, self.clock)


def _check_readable(ours: Contexts, theirs: Contexts) -> None:
    """Refuse data whose encoder gives other features than those that have been learned."""
    if ours == theirs:
        return
    if (model := ours.embedding) and not model.can_become(theirs.embedding):
        raise ValueError(
            f"data: the bandit embeds text by {model.name}, so read the data with the same model "
            "as embed"
        )
    if not (ours.core.accepts_all or ours.core.reads_like(theirs.core)):
        taken, given = ours.core.expects, theirs.core.expects
        raise ValueError(f"data: the bandit takes {taken}, but the data has {given}")


def _matched(labels: Sequence[Name], actions: list[Name]) -> list[Name]:
    """For each label of a data set, the bandit's action, or the name of one to add."""
    places = find_actions(labels, actions)
    new: dict[str, Name] = {}
    names = [
        new.setdefault(action_key(label), label) if place is None else actions[place]
        for label, place in zip(labels, places, strict=True)
    ]
    is_numbered = actions == list(range(len(actions)))
    if not new or not is_numbered:
        return names
    if len(actions) == len(labels):
        return actions
    if all(place is None for place in places):
        counts = f"{len(labels)} named actions, but the bandit has {len(actions)} numbered ones"
        raise ValueError(f"data has {counts}; make it with Bandit(data.actions)")
    return [int(name) if str(name).isdecimal() else name for name in names]


def _unpickle(cls: type[Bandit], content: bytes, parts: dict[str, Any], clock: Clock) -> Bandit:
    return cls.from_bytes(content, **parts, clock=clock)
