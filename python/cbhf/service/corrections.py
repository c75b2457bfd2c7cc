"""Taking things back: retracting and changing answers, erasing, and renaming or merging actions.

Each function does slow work, so a server calls it on its background thread. `by` is the name of
whoever asks. A correction has two parts. First a corrected copy takes the live bandit's place. Then
the history follows, a few rows at a time. The first part leaves a note of the second, so that
`finish_pending` can complete it after a crash.
"""

import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from cbhf import events
from cbhf.bandit import Bandit
from cbhf.decision import Name
from cbhf.journal import history
from cbhf.journal.history import DecisionRecord, Search, from_json
from cbhf.journal.interface import StoreError
from cbhf.journal.models import DamagedModelError, Replica, read_model
from cbhf.service.errors import NotFoundError
from cbhf.service.maintenance import ROWS_IN_A_STEP, Maintenance

_MOST_ERASED_AT_ONCE = 50_000
_PURGE_SECONDS = 30.0


def retract(
    work: Maintenance,
    id: str | None = None,
    expert: str | None = None,
    since: float | None = None,
    until: float | None = None,
    by: str | None = None,
) -> int:
    """Unlearn the answers that meet all the given conditions. Returns how many there were.

    Args:
        work: The engine's maintenance.
        id: The answer is to this decision.
        expert: This expert gave it.
        since: It came at this time or later.
        until: It came before this time.
        by: Who retracts.
    """
    if (id, expert, since, until) == (None,) * 4:
        raise ValueError("say which answers to retract: give id, expert, since or until")
    if id is not None:
        work.run(lambda: work.live.find(id))
    began = work.checkpoint()
    with work.frozen_journal() as journal:
        search = Search(id=id, expert=expert, answered_since=since, answered_until=until)
        answered = (one for one in journal.search(search) if one.advice is not None)
        if not (ids := [one.id for one in answered if one.retracted_at is None]):
            return 0
        copy = Replica.load(journal)
    # The history has chosen the answers, so that it and the bandit cannot disagree about them.
    event = _event_of(work, copy.bandit, lambda: copy.bandit.retract(list(ids), by=by))
    change = {**event, "expert": expert, "since": since, "until": until}
    pending = {"retracted": ids, "time": event["time"]}
    work.switch_to(copy, began, lambda: _record(work, change, pending), "retraction", by)
    finish_pending(work)
    return len(ids)


def change_answer(
    work: Maintenance,
    id: str,
    actions: Sequence[Name],
    rejected: Sequence[Name] = (),
    expert: str = "expert",
    by: str | None = None,
) -> DecisionRecord:
    """Give a decision this answer in place of any that it has, however old the decision is."""
    history.check_storable("expert", expert)
    live = work.live
    decided, began = work.run(lambda: live.find(id)), work.checkpoint()
    with work.frozen_journal() as journal:
        copy = Replica.load(journal)
    actions, rejected = work.run(
        lambda: (live.present_names(actions), live.present_names(rejected))
    )
    options: dict[str, Any] = {"rejected": rejected, "expert": expert, "by": by}
    options |= {"context": from_json(decided.context), "candidates": decided.offered}
    change = _event_of(work, copy.bandit, lambda: copy.bandit.change_answer(id, actions, **options))

    def record() -> None:
        event, old = events.from_dict(change), live.find(id)
        assert isinstance(event, events.AnswerChanged)
        live.update(old, history.with_changed_answer(old, event, live.journal.next_position()))
        live.record_change(change)

    work.switch_to(copy, began, record)
    return work.run(lambda: live.find(id))


def rename_action(work: Maintenance, action: Name, to: Name, by: str | None = None) -> None:
    """Give an action another name, in the bandit and throughout the history."""
    _rename(work, [action], to, lambda bandit: bandit.rename_action(action, to, by=by))


def merge_actions(
    work: Maintenance, actions: Sequence[Name], into: Name, by: str | None = None
) -> None:
    """Make several actions one, in the bandit and throughout the history."""
    _rename(work, actions, into, lambda bandit: bandit.merge_actions(actions, into=into, by=by))


def _rename(
    work: Maintenance, old: Sequence[Name], new: Name, call: Callable[[Bandit], object]
) -> None:
    live, began = work.live, work.checkpoint()
    with work.frozen_journal() as journal:
        copy = Replica.load(journal)
    change = _event_of(work, copy.bandit, lambda: call(copy.bandit))

    def record() -> None:
        live.record_new_name(old, new)
        _record(work, change, {"renamed": old, "to": new, "before": live.timeline.decisions})

    work.switch_to(copy, began, record)
    finish_pending(work)


def erase(work: Maintenance, id: str, by: str | None = None) -> None:
    """Remove a decision's context from the store and from every model in it, and unlearn it."""
    record = work.run(lambda: work.live.journal.find(id))
    if record is None:
        raise NotFoundError(f"id: there is no decision {id!r}")
    if record.erased_at is None:
        _erase(work, [id], record.number, {"by": by})


def erase_older(work: Maintenance, until: float) -> None:
    """Erase every decision that was made before this time, and free the room that it took."""
    while True:
        with work.frozen_journal() as journal:
            old = islice(journal.search(Search(until=until)), _MOST_ERASED_AT_ONCE)
            numbers = {record.id: record.number for record in old}
        if not numbers:
            return
        summary = {"ids": [], "count": len(numbers), "until": until}
        _erase(work, list(numbers), min(numbers.values()), summary)
        while work.run(lambda: work.live.journal.delete_erased(until, ROWS_IN_A_STEP)):
            pass


def _erase(work: Maintenance, ids: list[str], first: int, details: dict[str, Any]) -> None:
    """`first` is the lowest number of these decisions, and `details` go in the list of changes."""
    live, began = work.live, work.checkpoint()
    with work.frozen_journal() as journal:
        copy = Replica.load(journal)
    event = _event_of(work, copy.bandit, lambda: copy.bandit.erase(list(ids)))

    def record() -> None:
        for id in live.queue.open.keys() & ids:
            live.queue.remove(id)
        _record(work, event | details, {"erased": ids, "first": first, "time": event["time"]})

    work.switch_to(copy, began, record)
    finish_pending(work)


def _event_of(work: Maintenance, bandit: Bandit, call: Callable[[], object]) -> dict[str, Any]:
    """Make a call of a copy, and return the fields of the event that it gives."""
    given: list[events.Event] = []
    bandit.clock, bandit.on_event = work.live.clock, given.append
    call()
    bandit.on_event = None
    (event,) = given
    return event.to_dict()


def _record(work: Maintenance, change: dict[str, Any], pending: dict[str, Any]) -> None:
    work.live.record_change(change)
    work.live.journal.set_note("pending", pending)


def finish_pending(work: Maintenance) -> None:
    """Let the history follow the latest correction, if it has not yet. This is safe to repeat."""
    journal = work.live.journal
    match work.run(lambda: journal.note("pending")):
        case None:
            return
        case {"retracted": ids, "time": now}:
            work.edit_history(ids, lambda record: record._replace(retracted_at=now))
        case {"renamed": old, "to": new, "before": before}:
            _rename_in_history(work, dict.fromkeys(old, new), before)
        case {"erased": ids, "first": first, "time": now}:
            work.edit_history(ids, lambda record: history.as_erased(record, now))
            _erase_from_versions(work, ids, first)
            work.delete_unused()
            _purge(work)
    work.run(lambda: journal.set_note("pending", None))


def _rename_in_history(work: Maintenance, names: dict[Name, Name], before: int) -> None:
    with work.frozen_journal() as journal:
        records = journal.search(Search(before=before))
        ids = [record.id for record in records if history.with_names(record, names) != record]
    work.edit_history(ids, lambda record: history.with_names(record, names))

    def rename_action_sets() -> None:
        for since, actions in work.live.journal.action_sets().items():
            if since < before:
                work.live.journal.set_actions(since, str(history.renamed_list(actions, names)))

    work.run(rename_action_sets)


def _erase_from_versions(work: Maintenance, ids: list[str], first: int) -> None:
    """Rewrite each version that is recent enough to hold one of these decisions."""
    journal, versions = work.live.journal, []
    for version in work.run(journal.versions):
        if version.decisions > first:
            try:
                with work.frozen_journal() as reader:
                    bandit = read_model(reader, version.model)
                bandit.erase(list(ids))
                version = version._replace(model=work.store_model(bandit)[0])
            except DamagedModelError:
                version = version._replace(model="")  # Nobody can tell what it holds, so it goes.
        versions.append(version)
    work.run(lambda: journal.set_versions(versions))


def _purge(work: Maintenance) -> None:
    deadline = time.monotonic() + _PURGE_SECONDS
    with work.live.journal.reader() as journal:
        while not journal.purge():
            if time.monotonic() > deadline:
                reason = "another program is reading the store; repeat the request when it is done"
                raise StoreError(f"the erasure is not complete, because {reason}")
            time.sleep(0.01)
