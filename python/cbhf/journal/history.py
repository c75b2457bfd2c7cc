"""The history: one record for each decision, which sums up the events that concerned it.

The bandit forgets a decision soon after it closes. The history does not, so it answers retries,
searches and exports. It checks no rule: the bandit has accepted each event that reaches it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

from cbhf import events
from cbhf.decision import Name

QuestionState = Literal["open", "answered", "expired", "dropped"]
Outcome = Literal["rewarded", "defaulted", "expired"]

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def from_json(text: str | None) -> Any:
    """The value of a field that holds JSON or nothing."""
    return None if text is None else json.loads(text)


def check_storable(argument: str, text: str) -> None:
    """Refuse an id or an expert's name that PostgreSQL could not store, on either database."""
    if isinstance(text, str) and "\0" in text:
        raise ValueError(f"{argument} must not contain the character U+0000")


class Answer(NamedTuple):
    """One expert's answer to a decision."""

    expert: str
    advice: list[Name]
    rejected: list[Name]
    answered_at: float | None


class DecisionRecord(NamedTuple):
    """A decision, and all that has happened to it since. Times are seconds since 1970.

    Attributes:
        context: What was decided on, as JSON.
        display: JSON that only the expert sees, if there is any.
        number: How many decisions the store had made before this one.
        id: The application's id for it, or one that the bandit made.
        time: When it was made.
        allowed: A JSON list of the actions to choose from, or None for all.
        action: The agent's own choice.
        probability: The policy's probability of that action.
        floor: No allowed action had a smaller probability.
        entropy: Of the agent's belief, in nats.
        confidence: The chance that the action is right. None for a decision that 0.2.0 made.
        audit: 1 if its question was a random check of what the bandit would have done alone.
        version: The version of the model that made it. None for a decision that 0.2.0 made.
        question: What became of its question, or None if it had none.
        expert: Who gave the answer that counts.
        advice: A JSON list of the actions that the expert called right.
        rejected: A JSON list of those that the expert called wrong.
        answered_at: When the answer came.
        led_to: The expert's action, where the application was handed it.
        outcome: How the wait for the reward ended, or None while the reward may still come.
        reward: What it earned.
        played: The action that the reward credits.
        correct: The right action, if it came with the reward.
        rewarded_at: When the reward came.
        retracted_at: When the answer was retracted. The bandit no longer counts it.
        erased_at: When the decision was erased. Its `context` and `display` are then blank.
        addressee: The expert to whom its question is put, or was put last, where there are prices.
        cost: What has been paid for its answers and failed attempts, where there are prices.
        charge: The part of that which was charged for the question that is still waiting.
        earlier: If its question was passed on, a JSON list of its other answers, each an object
            with the fields of `Answer`. Only the one above is learned.
        ranking: A JSON list of the best few, if several were asked for.
        probabilities: A JSON list with the probability of each place in `ranking`.
        rewards: A JSON list of [item, reward], if more than one item earned one.
        answer_position: The journal's position when the answer came.
        reward_position: Its position when the reward came.
        candidates: A JSON list of [id, features], if it chose among candidates. Blank once erased.
    """

    context: str
    display: str | None
    number: int
    id: str
    time: float
    allowed: str | None
    action: Name
    probability: float
    floor: float
    entropy: float
    confidence: float | None
    audit: int
    version: int | None
    question: QuestionState | None
    expert: str | None = None
    advice: str | None = None
    rejected: str | None = None
    answered_at: float | None = None
    led_to: Name | None = None
    outcome: Outcome | None = None
    reward: float | None = None
    played: Name | None = None
    correct: Name | None = None
    rewarded_at: float | None = None
    retracted_at: float | None = None
    erased_at: float | None = None
    addressee: str | None = None
    cost: float | None = None
    charge: float | None = None
    earlier: str | None = None
    ranking: str | None = None
    probabilities: str | None = None
    rewards: str | None = None
    answer_position: int | None = None
    reward_position: int | None = None
    candidates: str | None = None

    @property
    def answers(self) -> list[Answer]:
        """The `earlier` answers, and then the one that counts."""
        answers = [Answer(**fields) for fields in from_json(self.earlier) or ()]
        if self.expert is not None:
            lists = from_json(self.advice), from_json(self.rejected)
            answers.append(Answer(self.expert, *lists, self.answered_at))
        return answers

    @property
    def has_held_answer(self) -> bool:
        """Whether its question was passed on with an answer, which counts if no other comes."""
        is_usable = self.advice not in (None, "[]") and self.retracted_at is None
        return self.question == "open" and is_usable

    @property
    def offered(self) -> dict[Name, Any] | None:
        """The features of each candidate by its id, if it chose among candidates."""
        return None if self.candidates is None else dict(json.loads(self.candidates))


@dataclass(frozen=True, kw_only=True)
class Search:
    """Conditions that a decision must all meet, unless they are None. An erased one meets none.

    Attributes:
        id: It has this id.
        since: It was made at this time or later.
        until: It was made before this time.
        before: Its number is lower than this.
        action: The agent chose, the expert advised or the application played this action.
        expert: This expert answered.
        text: Its id, context or display contains this, in any letter case.
        answered_since: Its answer came at this time or later.
        answered_until: Its answer came before this time.
        active_since: It is still open, or an answer or a reward came after this time.
        active_after: The same, with a position in the journal in place of a time.
    """

    id: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None
    action: str | None = None
    expert: str | None = None
    text: str | None = None
    answered_since: float | None = None
    answered_until: float | None = None
    active_since: float | None = None
    active_after: int | None = None


class Texts(NamedTuple):
    """What an application sent with a decision, as JSON. An erasure blanks all of it."""

    context: str
    display: str | None
    candidates: str | None


def new_record(event: events.Decided, number: int, version: int, texts: Texts) -> DecisionRecord:
    """The record of a decision that has just been made."""
    return DecisionRecord(
        texts.context,
        texts.display,
        number,
        str(event.id),
        event.time,
        None if event.allowed is None else to_json(event.allowed),
        event.action,
        event.probability,
        event.floor,
        event.entropy,
        event.confidence,
        int(event.audit),
        version,
        "open" if event.ask else None,
        addressee=event.expert,
        ranking=None if event.ranking is None else to_json(event.ranking),
        probabilities=None if event.probabilities is None else to_json(event.probabilities),
        candidates=texts.candidates,
    )


def with_answer(
    record: DecisionRecord, event: events.Advised, position: int, price: float | None
) -> DecisionRecord:
    """The record after an answer. `price` is the addressee's, if they have one."""
    answer = Answer(event.expert, list(event.actions), list(event.rejected), event.time)
    others, is_open = record.answers, record.question == "open"
    # An expert who has nothing to say, or only rules actions out for the next, displaces nobody.
    if record.has_held_answer and not event.actions and (event.passed_to or not event.rejected):
        answer, others = others[-1], [*others[:-1], answer]
    if is_open and record.charge is None and price is not None:
        record = record._replace(cost=(record.cost or 0.0) + price)
    return _answered(record, answer, position)._replace(
        question="open" if event.passed_to else "answered" if is_open else record.question,
        addressee=event.passed_to or record.addressee,
        earlier=to_json([one._asdict() for one in others]) if others else None,
        led_to=record.led_to if event.led_to is None else event.led_to,
    )


def with_changed_answer(
    record: DecisionRecord, event: events.AnswerChanged, position: int
) -> DecisionRecord:
    """The record after an answer that replaces any that it had."""
    answer = Answer(event.expert, list(event.actions), list(event.rejected), event.time)
    question = "answered" if record.question == "open" else record.question
    return _answered(record, answer, position)._replace(question=question)


def _answered(record: DecisionRecord, answer: Answer, position: int) -> DecisionRecord:
    return record._replace(
        expert=answer.expert,
        advice=to_json(answer.advice),
        rejected=to_json(answer.rejected),
        answered_at=answer.answered_at,
        answer_position=position,
        retracted_at=None,
        charge=None,
    )


def with_charge(record: DecisionRecord, event: events.Charged) -> DecisionRecord:
    """The record after its waiting question was given a cost, in place of any that it had."""
    before = (record.cost or 0.0) - (record.charge or 0.0)
    return record._replace(cost=before + event.amount, charge=event.amount)


def with_decline(record: DecisionRecord, event: events.Declined, position: int) -> DecisionRecord:
    """The record after its addressee gave no answer."""
    if event.passed_to is None:
        return _without_question(record, "expired", position)
    return record._replace(addressee=event.passed_to, charge=None)


def _without_question(record: DecisionRecord, end: QuestionState, position: int) -> DecisionRecord:
    if record.has_held_answer:  # It is learned only now.
        return record._replace(question="answered", answer_position=position, charge=None)
    return record._replace(question=end, charge=None)


def with_reward(record: DecisionRecord, event: events.Rewarded, position: int) -> DecisionRecord:
    """The record after its reward."""
    return record._replace(
        outcome="rewarded",
        reward=event.reward,
        played=event.played,
        correct=event.correct,
        rewarded_at=event.time,
        reward_position=position,
        rewards=to_json([(event.played, event.reward), *event.others]) if event.others else None,
    )


def with_expiry(
    record: DecisionRecord, event: events.Expired, position: int, dropped: bool = False
) -> DecisionRecord:
    """The record after it stopped waiting. A `dropped` question was withdrawn as needless."""
    if event.question:
        record = _without_question(record, "dropped" if dropped else "expired", position)
    if event.default is not None:
        ranking = from_json(record.ranking)
        return record._replace(
            rewards=ranking and to_json([(item, event.default) for item in ranking]),
            outcome="defaulted",
            reward=event.default,
            rewarded_at=event.time,
            reward_position=position,
        )
    return record._replace(outcome="expired") if event.reward else record


def as_erased(record: DecisionRecord, time: float) -> DecisionRecord:
    """The record marked as erased, and so waiting for nothing."""
    return record._replace(
        question="dropped" if record.question == "open" else record.question,
        outcome=record.outcome or "expired",
        erased_at=record.erased_at or time,
    )


def renamed_list(text: str | None, names: Mapping[Name, Name]) -> str | None:
    """A JSON list of actions under their new `names`. Those that are now one are listed once."""
    if text is None:
        return None
    return to_json(list(dict.fromkeys(names.get(name, name) for name in json.loads(text))))


def with_names(record: DecisionRecord, names: Mapping[Name, Name]) -> DecisionRecord:
    """The record after some actions were renamed or merged. `names` maps the old to the new."""
    fields: dict[str, Any] = record._asdict()
    for field in ("action", "led_to", "played", "correct"):
        fields[field] = names.get(fields[field], fields[field])
    for field in ("allowed", "advice", "rejected"):
        fields[field] = renamed_list(fields[field], names)
    if record.advice is not None:
        # A merged action is right if any of its parts was.
        right, wrong = json.loads(fields["advice"]), json.loads(fields["rejected"])
        fields["rejected"] = to_json([name for name in wrong if name not in right])
    # Two places of a ranking may now have one action, since each keeps its probability and reward.
    if ranking := from_json(record.ranking):
        fields["ranking"] = to_json([names.get(name, name) for name in ranking])
    if rewards := from_json(record.rewards):
        fields["rewards"] = to_json([(names.get(name, name), value) for name, value in rewards])
    if others := from_json(record.earlier):
        for answer, field in product(others, ("advice", "rejected")):
            answer[field] = list(dict.fromkeys(names.get(name, name) for name in answer[field]))
        fields["earlier"] = to_json(others)
    return DecisionRecord(**fields)
