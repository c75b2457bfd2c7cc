"""A live bandit whose every event goes to a journal."""

from collections.abc import Iterable, Sequence
from typing import Any

from cbhf import events
from cbhf.bandit import Bandit, Clock
from cbhf.bandit.explanation import Explanation
from cbhf.decision import Name
from cbhf.journal import embeddings, history
from cbhf.journal.history import DecisionRecord, from_json, to_json
from cbhf.journal.interface import Journal
from cbhf.journal.timeline import Timeline
from cbhf.questions import Question, Queue
from cbhf.service.errors import GoneError, NotFoundError


class Recorder:
    """Keeps the journal, the timeline and the queue of questions in step with the bandit.

    The bandit changes first, because it checks the request, and its events are then recorded.
    Nothing may be acknowledged before `commit` returns. If a write fails, the bandit is ahead of
    the journal: `following.Follower` then loads it again.

    Attributes:
        journal: Where everything is stored.
        queue: The questions that wait for an answer.
        clock: Gives the time in seconds.
        bandit: The model that decides now. Maintenance replaces it, so do not keep a reference.
        timeline: The history in sums.
        version: The number of the model's present version.
        explanations: Those of waiting questions by id, since a page asks for them again and again.
    """

    bandit: Bandit
    timeline: Timeline
    version: int
    explanations: dict[str, Explanation]

    def __init__(self, journal: Journal, queue: Queue, clock: Clock) -> None:
        self.journal, self.queue, self.clock = journal, queue, clock
        self._unrecorded: list[events.Event] = []

    def use(self, bandit: Bandit) -> None:
        """Record this bandit's events from now on."""
        bandit.clock, bandit.on_event = self.clock, self._unrecorded.append
        self.bandit, self.explanations = bandit, {}

    def refill_queue(self) -> None:
        """Let the queue have exactly the bandit's questions. Those that it had keep their rank."""
        waiting = {str(decision.id): decision for decision in self.bandit.questions()}
        kept = {id: question for id, question in self.queue.open.items() if id in waiting}
        stale = (id for id in waiting if id not in kept or kept[id].expert != waiting[id].expert)
        for id, record in self.journal.find_all(stale).items():
            kept[id] = _question(record)
        for question in kept.values():
            question.allowed = question.allowed and self.present_names(question.allowed)
        self.queue.fill(kept[id] for id in waiting)

    def commit(self) -> bool:
        """Return once all that has happened is durable, and say whether anything had."""
        self.record_events()
        timeline = self.timeline
        if timeline.unsaved:
            changed = {place: timeline.periods[place] for place in timeline.unsaved}
            self.journal.set_periods(changed, len(timeline.periods))
            timeline.unsaved.clear()
        has_written = self.journal.has_uncommitted
        self.journal.commit()
        return has_written

    def _read_notes(self) -> None:
        self.version = max((version.number for version in self.journal.versions()), default=0)
        self._new_names: dict[Name, Name] = dict(self.journal.note("new_names") or [])

    def find(self, id: str) -> DecisionRecord:
        """Look up a decision, however old.

        Raises:
            NotFoundError: There is none with this id.
            GoneError: It has been erased.
        """
        if (record := self.find_if_any(id)) is None:
            raise NotFoundError(f"id: there is no decision {id!r}")
        return record

    def find_if_any(self, id: str) -> DecisionRecord | None:
        """As `find`, but an id that is new gives None."""
        record = self.journal.find(id)
        if record is not None and record.erased_at is not None:
            raise GoneError(f"id: decision {id!r} has been erased")
        return record

    def present_name(self, action: Name) -> Name:
        """The name under which the history has an action, which may have been renamed or merged."""
        is_former = action in self._new_names and action not in self.bandit.actions
        return self._new_names[action] if is_former else action

    def present_names(self, actions: Iterable[Name]) -> list[Name]:
        """`present_name` for each action. Those that are now one are listed once."""
        return list(dict.fromkeys(map(self.present_name, actions)))

    def record_new_name(self, old: Sequence[Name], new: Name) -> None:
        """Let the waiting questions, and requests that still use the `old` names, follow."""
        for question in self.queue.open.values():
            if question.allowed:
                renamed = (new if name in old else name for name in question.allowed)
                question.allowed = list(dict.fromkeys(renamed))
        earlier = {name: new if now in old else now for name, now in self._new_names.items()}
        self._new_names = earlier | dict.fromkeys(old, new)
        self.journal.set_note("new_names", list(self._new_names.items()))

    def allowance(self, credit: float | None) -> float | None:
        """All the questions that a budget has allowed so far, if it now has this much `credit`."""
        spent = sum(period.spent for period in self.timeline.periods)
        return None if credit is None else spent + credit

    def record_events(
        self, texts: Iterable[history.Texts] = (), dropped: str | None = None
    ) -> list[DecisionRecord]:
        """Record the events of the bandit's latest call.

        Args:
            texts: Those of each new decision.
            dropped: The id of a question that the call withdrew as needless.

        Returns:
            The records of the new decisions.
        """
        made, texts, journal = [], iter(texts), self.journal
        # Once the most decisions are open, each new one expires another. One query finds them all.
        expired = [str(one.id) for one in self._unrecorded if isinstance(one, events.Expired)]
        if len(expired) > 1:
            journal.find_all(expired)
        for event in self._unrecorded:
            journal.append(event, embeddings.to_store(self.bandit, event))
            match event:
                case events.Decided():
                    made.append(self._add(event, next(texts)))
                case (
                    events.Rewarded()
                    | events.Advised()
                    | events.Expired()
                    | events.Charged()
                    | events.Declined()
                ):
                    old = self.find(str(event.id))
                    self.update(old, self._after(old, event, event.id == dropped))
                case events.OperatorEvent():
                    self.record_change(event.to_dict())
        self._unrecorded.clear()
        return made

    def _after(self, old: DecisionRecord, event: events.Event, dropped: bool) -> DecisionRecord:
        """A decision's record after a later step of its round."""
        position = self.journal.next_position()
        match event:
            case events.Rewarded():
                return history.with_reward(old, event, position)
            case events.Advised():
                if old.advice is not None:
                    self.timeline.count_answer(old, event.expert, event.time)
                asked = None if old.addressee is None else self.bandit.experts.get(old.addressee)
                return history.with_answer(old, event, position, asked.price if asked else None)
            case events.Expired():
                return history.with_expiry(old, event, position, dropped)
            case events.Charged():
                return history.with_charge(old, event)
            case events.Declined():
                return history.with_decline(old, event, position)
        raise AssertionError(f"{event.kind} is not a step of a round")

    def _add(self, event: events.Decided, texts: history.Texts) -> DecisionRecord:
        record = history.new_record(event, self.timeline.decisions, self.version, texts)
        self.journal.add_decision(record)
        if event.ask:
            self.track_question(record)
        if complete := self.timeline.count_decision(record):
            complete.allowance = self.allowance(self.bandit.credit)
        return record

    def update(self, old: DecisionRecord, new: DecisionRecord) -> None:
        """Store and count a change to a decision."""
        self.journal.update_decision(new)
        self.timeline.count_change(old, new)
        if (new.question, new.addressee) != (old.question, old.addressee):
            self.track_question(new)

    def track_question(self, record: DecisionRecord) -> None:
        """Bring the queue in line with a record. A question that was passed on starts afresh."""
        is_open, queued = record.question == "open", self.queue.open.get(record.id)
        if queued and not (is_open and queued.expert == record.addressee):
            self.queue.remove(record.id)
            self.explanations.pop(record.id, None)
        if is_open and record.id not in self.queue.open:
            self.queue.add(_question(record))

    def record_change(self, fields: dict[str, Any]) -> None:
        """Add a change, in the form of an event's `to_dict`, to the lasting list of changes."""
        left_out = ["time", "by", "kind"]
        if fields["kind"] == events.AnswerChanged.kind:  # No erasure reaches this list.
            left_out += ["context", "candidates", "features"]
        details = {name: value for name, value in fields.items() if name not in left_out}
        self.journal.add_change(fields["time"], fields["by"], fields["kind"], details)
        self.journal.set_actions(self.timeline.decisions, to_json(self.bandit.actions))


def _question(record: DecisionRecord) -> Question:
    context, allowed = from_json(record.context), from_json(record.allowed)
    asked = record.entropy, bool(record.audit), record.addressee, record.offered
    is_check = record.has_held_answer
    return Question(record.id, record.number, context, allowed, *asked, is_check)
