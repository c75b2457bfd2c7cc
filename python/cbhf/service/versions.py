"""Changing the model: uploading another, restoring an earlier one, and repairing a damaged one.

Each function does slow work, so a server calls it on its background thread. `by` is the name of
whoever asks. Unless `relearn` is set, the new model learns no answer or reward from the past.
"""

import hashlib
import io
from typing import Any, NamedTuple

from cbhf import events
from cbhf.bandit import Bandit
from cbhf.journal.embeddings import warm_up
from cbhf.journal.history import DecisionRecord, with_expiry
from cbhf.journal.interface import Journal, Version
from cbhf.journal.models import DamagedModelError, Replica, read_model
from cbhf.service.errors import NotFoundError
from cbhf.service.handover import ALL, NONE, Lessons, Terms, book_questions_since, hand_over
from cbhf.service.maintenance import Maintenance

_NOT_REPEATED = ("model_uploaded", "version_restored", "snapshot_repaired", events.Erased.kind)
"""Changes that a restored version skips. An erasure has rewritten the version itself."""


class Handover(NamedTuple):
    """The result of a change of model.

    Attributes:
        version: The number that the new model has been given.
        carried: How many open decisions it took over.
        closed: How many were closed, because it cannot read their context.
    """

    version: int
    carried: int
    closed: int


def keep(work: Maintenance, reason: str, by: str | None = None) -> Version:
    """Keep the model as it is now as a version, unless the latest version is just that."""
    journal = work.live.journal

    def is_kept() -> bool:
        work.live.record_events()
        same_model = journal.snapshot().model == journal.versions()[-1].model
        return same_model and not work.has_new_events()

    if not work.run(is_kept):
        work.snapshot(reason, by)
    return work.run(journal.versions)[-1]


def upload(
    work: Maintenance, file: io.BufferedIOBase, relearn: bool = False, by: str | None = None
) -> Handover:
    """Go on with the bandit in a file. With `relearn`, it learns the whole history."""
    fingerprint = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    try:
        warm_up(bandit := Bandit.load(file))
    except (ValueError, ImportError, OSError) as error:
        raise ValueError(f"model: {error}") from None
    # The file may be an export from before some decisions were erased.
    with work.frozen_journal() as journal:
        erasures = [one for one in journal.changes() if one.kind == events.Erased.kind]
    if erased := [id for erasure in erasures for id in erasure.details["ids"]]:
        bandit.erase(erased)
    keep(work, "before upload", by)
    terms = work.run(lambda: Terms.of(work.live.bandit))
    details = {"kind": "model_uploaded", "by": by, "sha256": fingerprint, "relearn": relearn}
    result = _install(work, bandit, terms, ALL if relearn else NONE, "upload", details)
    work.run(lambda: work.live.journal.set_note("model", fingerprint))
    return result


def restore(
    work: Maintenance, number: int, relearn: bool = False, by: str | None = None
) -> Handover:
    """Go on with an earlier version. With `relearn`, it learns what has come since that version.

    Raises:
        NotFoundError: No version with this number is kept.
    """
    with work.frozen_journal() as journal:
        if not (found := [one for one in journal.versions() if one.number == number]):
            raise NotFoundError(f"version: there is no version {number}")
        bandit = _brought_up_to_date(journal, found[0])
    keep(work, "before restore", by)
    terms = work.run(lambda: Terms.of(work.live.bandit))
    details = {"kind": "version_restored", "by": by, "restored": number, "relearn": relearn}
    lessons = Lessons.after(found[0]) if relearn else NONE
    return _install(work, bandit, terms, lessons, f"restore of {number}", details)


def repair(work: Maintenance, damage: DamagedModelError) -> str:
    """Replace a damaged snapshot by the last good version, which learns what has come since.

    Returns:
        A note for the owner.

    Raises:
        DamagedModelError: Every version is damaged too.
    """
    journal = work.live.journal
    for version in reversed(journal.versions()):
        try:
            bandit = _brought_up_to_date(journal, version)
        except DamagedModelError:
            continue
        details = {"kind": "snapshot_repaired", "by": None, "restored": version.number}
        terms, accounts = _terms_and_accounts_today(journal, version, bandit)
        _install(work, bandit, terms, Lessons.after(version), "repair", details, accounts)
        work.live.refill_queue()
        return f"{damage}. Version {version.number} is used, and has learned what came after it"
    way_on = f"serve a backup, or make a new model with: cbhf fit {journal.name} --save FILE"
    raise DamagedModelError(f"{damage}. No version loads either: {way_on}")


def _terms_and_accounts_today(
    journal: Journal, version: Version, bandit: Bandit
) -> tuple[Terms, dict[str, Any] | None]:
    """Those of a version's bandit, less the questions and the money that have been used since."""
    book_questions_since(version, copy := Bandit.from_bytes(bandit.to_bytes()), journal)
    return Terms.of(bandit)._replace(credit=copy.credit), copy.accounts()


def _brought_up_to_date(journal: Journal, version: Version) -> Bandit:
    """A version's model, with the actions and settings of today, less the answers taken back."""
    warm_up(bandit := read_model(journal, version.model))
    replica, taken_back = Replica(bandit, 0), []
    for change in reversed([one for one in journal.changes() if one.number > version.change]):
        if change.kind == events.AnswerChanged.kind:
            taken_back.append(change.details["id"])
        elif change.kind == events.Retracted.kind:
            taken_back += change.details["ids"]
        elif change.kind not in _NOT_REPEATED:
            fields = {"kind": change.kind, "time": change.time, **change.details}
            replica.offer(events.from_dict(fields))
    records = journal.find_all(taken_back).values()
    if learned := [record.id for record in records if record.number < version.decisions]:
        bandit.retract(list(learned))
    return bandit


def _install(
    work: Maintenance,
    bandit: Bandit,
    terms: Terms,
    lessons: Lessons,
    reason: str,
    details: dict[str, Any],
    accounts: dict[str, Any] | None = None,
) -> Handover:
    """Put a model in place. Give `accounts` where there is no live model to take them from."""
    live, began = work.live, work.checkpoint()
    with work.frozen_journal() as journal:
        copy = hand_over(bandit, journal, terms, lessons)
    if accounts:
        bandit.set_accounts(accounts)
    carried, closed = bandit.stats()["open"], []

    def record() -> None:
        live.record_change({**details, "time": live.clock(), "version": live.version})

    def close(record: DecisionRecord) -> DecisionRecord:
        question, reward = record.question == "open", record.outcome is None
        if not (question or reward):
            return record
        closed.append(record.id)
        expired = events.Expired(
            id=record.id, time=began.time, question=question, reward=reward, default=None
        )
        return with_expiry(record, expired, position=0)

    work.switch_to(copy, began, record, reason, details["by"], is_other_model=True)
    work.edit_history(copy.refused, close)
    return Handover(live.version, carried, len(closed))
