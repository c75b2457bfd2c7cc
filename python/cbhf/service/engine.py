"""A bandit behind a store: every request is durable, and safe to repeat."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

from cbhf._parts.recipe import describe
from cbhf._support.arguments import number
from cbhf.bandit import Bandit, Clock
from cbhf.decision import Decision, Name
from cbhf.encoding.candidates import with_features
from cbhf.journal import embeddings
from cbhf.journal.history import DecisionRecord, Texts, check_storable, from_json, to_json
from cbhf.journal.interface import Journal, StoreError
from cbhf.journal.locations import Location, is_url
from cbhf.journal.models import DamagedModelError
from cbhf.journal.stores import file_of, open_to_serve
from cbhf.pricing import Experts, profiles_as_json
from cbhf.questions import Queue
from cbhf.service import corrections, versions
from cbhf.service.errors import ConflictError, NotFoundError
from cbhf.service.maintenance import Maintenance
from cbhf.service.origin import Origin, built_in, fingerprint
from cbhf.service.questioning import Questioning

MAX_REWARD = 1e15


class DecisionRequest(NamedTuple):
    """The arguments of `Engine.decide`, as an item of a batch."""

    context: Any
    allowed: list[Name] | None = None
    id: str | None = None
    display: Any = None
    candidates: Any = None
    top: int = 1


class Engine(Questioning):
    """The requests that a served bandit takes. Use it from one thread, and through `open`.

    The bandit checks every rule of a round. The engine adds only what needs the whole history:
    a request that repeats an earlier one counts once, and one that contradicts it is refused.

    Attributes:
        maintenance: Does the slow work, for the functions of `versions` and `corrections`.
        notes: What the owner should know about how the store was opened.
    """

    def __init__(self, journal: Journal, queue: Queue, clock: Clock) -> None:
        super().__init__(journal, queue, clock)
        self.maintenance = Maintenance(self)
        self.notes: list[str] = []

    @classmethod
    @contextmanager
    def open(
        cls,
        path: Location,
        origin: Origin | None = None,
        queue: Queue | None = None,
        clock: Clock = time.time,
        key: str = "",
    ) -> Iterator[Self]:
        """Serve a store for the length of a `with` block. Leaving the block commits.

        On PostgreSQL, a change keeps the other replicas from writing until it is committed.

        Args:
            path: The SQLite file, or the URL of a PostgreSQL database.
            origin: What to make the store from, if it is missing.
            queue: The limits on questions.
            clock: Gives the time in seconds.
            key: That of a named bandit, from `directory`. It is made only with an `origin`.

        Raises:
            ValueError: The file is not a store, or `origin` does not describe a bandit.
            OSError: Another server has the store, or it cannot be read or written.
        """
        may_make, origin = origin is not None or not key, origin or Origin()
        # Before the file is touched, so that a bad argument leaves nothing behind.
        is_new = may_make and not is_url(path) and not file_of(path, key).exists()
        bandit = origin.bandit() if is_new else None
        with open_to_serve(path, key, may_make) as journal:
            engine = cls(journal, queue or Queue(), clock)
            if engine.version or not engine._create(bandit or origin.bandit(), origin):
                engine._resume(origin)
            del bandit
            embeddings.warm_up(engine.bandit)
            yield engine
            engine.commit()
            # Without a snapshot, as for want of room, the events stay.
            with suppress(StoreError):
                peers = journal.peers
                if peers is None or (not peers.others() and peers.take_turn()):
                    engine.maintenance.snapshot_at_rest()

    def _create(self, bandit: Bandit, origin: Origin) -> bool:
        """Returns False if another replica has made the store meanwhile."""
        with self.maintenance.turn():
            self.begin()
            if self.version:
                self.commit()
                return False
            self.use(bandit)
            self.journal.set_actions(0, to_json(bandit.actions))
            self.journal.set_note("gate", describe(bandit.settings.gate))
            self.journal.set_note("model", fingerprint(origin.file))
            self.maintenance.snapshot_at_rest(version="start")
            return True

    def _resume(self, origin: Origin) -> None:
        try:
            self.reload()
        except DamagedModelError as damage:
            with self.maintenance.turn():
                self.notes.append(versions.repair(self.maintenance, damage))
        if self.journal.note("pending"):
            with self.maintenance.turn():
                corrections.finish_pending(self.maintenance)
        self.notes += origin.differences(self.bandit, self.gate, self.journal.note("model"))

    @property
    def gate(self) -> str:
        """The gate, as the owner gave it."""
        return str(self.journal.note("gate"))

    # The round

    def decide(
        self,
        context: Any,
        allowed: list[Name] | None = None,
        id: str | None = None,
        display: Any = None,
        candidates: Any = None,
        top: int = 1,
    ) -> DecisionRecord:
        """Decide, or give the decision that this `id` and context already have.

        Args:
            context: Text, a dict or a list of numbers.
            allowed: The actions to choose from. By default, all.
            id: The application's own id. By default, one is made.
            display: JSON values that only the expert sees.
            candidates: For a bandit with no list of actions, what it chooses among this time.
            top: How many of the best to rank.

        Raises:
            ConflictError: The id was used for another context.
        """
        self.begin()
        request = self._as_stored(DecisionRequest(context, allowed, id, display, candidates, top))
        if earlier := self._repeated(request):
            return earlier
        texts, has_room = _texts(request), len(self.queue.open) < self.queue.most
        self.bandit.decide(
            context, request.allowed, id, ask=has_room, candidates=request.candidates, top=top
        )
        return self.record_events([texts])[0]

    def decide_batch(self, requests: Sequence[DecisionRequest]) -> list[DecisionRecord]:
        """`decide` for each request. If one is refused, none is decided."""
        self.begin()
        requests = list(map(self._as_stored, requests))
        earlier = list(map(self._repeated, requests))
        new = [request for request, record in zip(requests, earlier, strict=True) if not record]
        texts = list(map(_texts, new))
        if new:
            contexts, allowed, ids, _, candidates, tops = zip(*new, strict=True)
            if len(set(tops)) > 1:
                raise ValueError("top must be the same for every decision of a batch")
            self.bandit.decide_batch(
                list(contexts),
                allowed,
                ids,
                ask=len(self.queue.open) < self.queue.most,
                candidates=None if candidates.count(None) == len(new) else candidates,
                top=tops[0],
            )
        made = iter(self.record_events(texts))
        return [record or next(made) for record in earlier]

    def _as_stored(self, request: DecisionRequest) -> DecisionRequest:
        """A request with today's names of actions, and with the features of every candidate."""
        if request.allowed:
            request = request._replace(allowed=self.present_names(request.allowed))
        if request.candidates is not None:
            request = request._replace(candidates=with_features(request.candidates))
        return request

    def _repeated(self, request: DecisionRequest) -> DecisionRecord | None:
        if (id := request.id) is None:
            return None
        check_storable("id", id)
        record = self.find_if_any(id)
        if record is not None:
            had = from_json(record.context), set(from_json(record.allowed) or ()), record.offered
            if had != (request.context, set(request.allowed or ()), request.candidates):
                raise ConflictError(f"id: {id!r} was used for another context or other actions")
        return record

    def advise(
        self,
        id: str,
        actions: Sequence[Name] = (),
        rejected: Sequence[Name] = (),
        expert: str = "expert",
        *,
        in_time: bool = False,
    ) -> DecisionRecord:
        """Take an expert's answer. The same answer again counts once.

        Args:
            id: The decision's id.
            actions: The right actions.
            rejected: The wrong ones.
            expert: Who answers.
            in_time: Whether the application will act on the result. If not, it only teaches.

        Raises:
            ConflictError: The decision has another answer, and has not been passed on since.
        """
        check_storable("expert", expert)
        self.begin()
        record = self.find(id)
        actions, rejected = self.present_names(actions), self.present_names(rejected)
        if has_answer(record, actions, rejected, expert):
            return record
        others = [answer.expert for answer in record.answers]
        if others and (record.question != "open" or expert in others):
            raise ConflictError(f"id: decision {id!r} has another answer; PUT replaces it")
        decision = Decision(id, record.action, record.probability, record.entropy, ask=True)
        self.bandit.advise(decision if in_time else id, actions, rejected=rejected, expert=expert)
        self.record_events()
        return self.find(id)

    def charge(self, id: str, amount: float) -> DecisionRecord:
        """Say what a waiting question costs, as `Bandit.charge` does."""
        self.begin()
        self.find(id)
        self.bandit.charge(id, amount)
        self.record_events()
        return self.find(id)

    def decline(self, id: str, expert: str | None = None) -> DecisionRecord:
        """Say that a question's addressee gives no answer.

        Nothing happens if the question is over or, with `expert`, is addressed to another.
        """
        self.begin()
        record = self.find(id)
        if record.question == "open" and (expert is None or record.addressee in (None, expert)):
            self.bandit.decline(id)
            self.record_events()
        return self.find(id)

    def reward(
        self,
        id: str,
        reward: float | Mapping[Any, float],
        played: Name | None = None,
        correct: Name | None = None,
    ) -> DecisionRecord:
        """Take a reward. The same reward again counts once.

        Args:
            id: The decision's id.
            reward: More is better. For a ranking, it may be a dict with that of any items.
            played: The action that earned it, if that may differ from the first one given.
            correct: The right action, if it has become known.

        Raises:
            ConflictError: The decision has another reward.
        """
        self.begin()
        record = self.find(id)
        if not (type(reward) is float and abs(reward) <= MAX_REWARD):
            reward = self._checked_reward(record, reward)
        played = None if played is None else self.present_name(played)
        correct = None if correct is None else self.present_name(correct)
        if record.outcome == "rewarded":
            credited = record.action if played is None else played
            given = reward if isinstance(reward, Mapping) else {credited: reward}
            had = dict(from_json(record.rewards) or [(record.played, record.reward)])
            if (had, record.correct) != (given, correct):
                raise ConflictError(f"id: decision {id!r} has had another reward")
            return record
        self.bandit.reward(id, reward, played, correct)
        self.record_events()
        return self.find(id)

    def _checked_reward(
        self, record: DecisionRecord, reward: float | Mapping[Name, float]
    ) -> float | dict[Name, float]:
        if not isinstance(reward, Mapping):
            return number("reward", reward, -MAX_REWARD, MAX_REWARD)
        # The keys of a JSON object are text, also where they stand for numbers.
        items = record.offered or self.bandit.actions
        spelled: dict[Name, Name] = {str(item): item for item in items}
        spelled |= {item: item for item in items}
        names = (self.present_name(spelled.get(key, key)) for key in reward)
        values = (number("reward", value, -MAX_REWARD, MAX_REWARD) for value in reward.values())
        return dict(zip(names, values, strict=True))

    # Quick changes. Each takes `by`, the name of whoever makes it, for the list of changes.

    def action_named(self, spelling: Name) -> Name:
        """The action in use that is written like this, whether it is text or a number."""
        found: list[Name] = [name for name in self.bandit.actions if str(name) == str(spelling)]
        if not found:
            raise NotFoundError(f"action: there is no action {spelling!r}")
        return found[0]

    def add_action(
        self,
        action: Name,
        description: str | None = None,
        by: str | None = None,
        features: Any = None,
    ) -> None:
        """Add an action, unless it is there."""
        to_json(features)  # What cannot be stored is refused before the bandit has it.
        self.begin()
        if str(action) not in map(str, self.bandit.actions):
            self.bandit.add_action(action, description, features=features, by=by)
            self.record_events()

    def remove_action(self, action: Name, by: str | None = None) -> None:
        """Never choose this action again."""
        self.begin()
        self.bandit.remove_action(self.action_named(action), by=by)
        self.record_events()

    def set_gate(self, gate: str, horizon: int | None = None, by: str | None = None) -> None:
        """Put a fresh gate in place, unless it is the present one."""
        gate = built_in("gate", gate)
        self.begin()
        if (gate, horizon) != (self.gate, self.bandit.settings.horizon):
            self.bandit.set_gate(gate, horizon, by=by)
            self.record_events()
            self.journal.set_note("gate", gate)

    def set_experts(self, experts: Experts, by: str | None = None) -> None:
        """Replace the experts who have prices, unless they are the present ones."""
        profiles = profiles_as_json(experts)
        for name in profiles:
            check_storable("experts", name)
        self.begin()
        if profiles != profiles_as_json(self.bandit.experts):
            self.bandit.set_experts(experts, by=by)
            self.record_events()

    def set_learning(self, enabled: bool, by: str | None = None) -> None:
        """Freeze the model, or let it learn again. It goes on deciding and recording."""
        self.begin()
        if enabled != self.bandit.learning:
            self.bandit.set_learning(enabled, by=by)
            self.record_events()


def has_answer(
    record: DecisionRecord, actions: Sequence[Name], rejected: Sequence[Name], expert: str
) -> bool:
    """Whether a decision has had this answer, with the actions in any order."""
    had = ((one.expert, set(one.advice), set(one.rejected)) for one in record.answers)
    return (expert, set(actions), set(rejected)) in had


def _texts(request: DecisionRequest) -> Texts:
    """This comes before deciding, so that a value which cannot be stored is refused."""
    display, candidates = request.display, request.candidates
    return Texts(
        to_json(request.context),
        None if display is None else to_json(display),
        None if candidates is None else to_json(list(candidates.items())),
    )
