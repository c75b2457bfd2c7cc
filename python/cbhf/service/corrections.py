"""Taking things back: retracting and changing answers, erasing, and renaming or merging actions.

Each function does slow work, so a server calls it on its background thread. `by` is the name of
whoever asks. A correction has two parts. First a corrected copy takes the live bandit's place. Then
the history follows, a few rows at a time. The first part leaves a note of the second, so that
`finish_pending` can complete it after a crash.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cbhf import events
from cbhf.bandit import Bandit
from cbhf.decision import Name
from cbhf.journal import history
from cbhf.journal.history import Search
from cbhf.journal.models import Replica
from cbhf.service.maintenance import Maintenance

_MOST_ERASED_AT_ONCE = 50_000
_PURGE_SECONDS = 30.0


def rename_action(work: Maintenance, action: Name, to: Name, by: str | None = None) -> None:
    """Give an action another name, in the bandit and throughout the history."""
    _rename(work, [action], to, lambda bandit: bandit.rename_action(action, to, by=by))


def _rename(
    work: Maintenance, old: Sequence[Name], new: Name, call: Callable[[Bandit], object]
) -> None:
    live, began = work.live, work.checkpoint()
    with work.frozen_journal() as journal:
        copy = Replica.load(journal)
    change = _event_of(copy.bandit, lambda: call(copy.bandit))

    def record() -> None:
        for question in live.queue.open.values():
            if question.allowed:
                renamed = (new if name in old else name for name in question.allowed)
                question.allowed = list(dict.fromkeys(renamed))
        _record(work, change, {"renamed": old, "to": new, "before": live.timeline.decisions})

    work.switch_to(copy, began, record)
    finish_pending(work)


def _event_of(bandit: Bandit, call: Callable[[], object]) -> dict[str, Any]:
    """Make a call of a copy, and return the fields of the event that it gives."""
    given: list[events.Event] = []
    bandit.on_event = given.append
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
        case {"renamed": old, "to": new, "before": before}:
            _rename_in_history(work, dict.fromkeys(old, new), before)
    work.run(lambda: journal.set_note("pending", None))


def _rename_in_history(work: Maintenance, names: dict[Name, Name], before: int) -> None:
    with work.live.journal.reader() as journal:
        records = journal.search(Search(before=before))
        ids = [record.id for record in records if history.with_names(record, names) != record]
    work.edit_history(ids, lambda record: history.with_names(record, names))

    def rename_action_sets() -> None:
        for since, actions in work.live.journal.action_sets().items():
            if since < before:
                work.live.journal.set_actions(since, str(history.renamed_list(actions, names)))

    work.run(rename_action_sets)
