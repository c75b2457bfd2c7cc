"""Labelling a table with few calls: a review in which a language model gives the answers."""

import math
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from typing import Literal

import polars as pl

from cbhf._support.messages import counted
from cbhf.experts.consulting import case_for
from cbhf.experts.llm import LLM, Reply
from cbhf.labelling.calls import Calls, was_turned_away
from cbhf.review.table import TableToRoute
from cbhf.service.origin import fingerprint

MODEL_LABELLED = "model-labelled"
_MOST_FAILURES = 10
"""This many calls in a row without a usable reply show that the model or its server is broken."""

Stop = Literal["sure", "calls", "cost", "unanswered"]
"""Why the asking ended: the bandit is sure of the rest, a limit was reached, or calls failed."""


class Labeller:
    """Asks a model about the most uncertain rows, and lets the bandit label the others.

    Args:
        source: The table.
        calls: The calls of earlier runs, to which this one adds.
        llm: The model.
        sure: A row is not asked about once one action has this much of the belief.

    Attributes:
        review: Chooses the rows, and learns the answers.
        made: How many calls may have been billed, those of earlier runs included.
        cost: What they cost. A call whose end was never heard of counts at its most.
    """

    def __init__(self, source: TableToRoute, calls: Calls, llm: LLM, sure: float) -> None:
        self.source, self.calls, self.llm = source, calls, llm
        said = {one.row: [] if one.action is None else [one.action] for one in calls.replies()}
        self.review, _ = source.resume(said, sure)
        self.made, self.cost = calls.totals()
        self._failures, self._reason, self._was_turned_away = 0, "", False

    def run(self, most_calls: int, most_cost: float | None, progress: Callable[[], object]) -> Stop:
        """Ask in batches of `llm.concurrency` rows, learning after each.

        Args:
            most_calls: The limit on `made`.
            most_cost: The limit on `cost`, which needs the model's prices.
            progress: Is called whenever a call ends.

        Raises:
            ConnectionError: The model has stopped giving usable replies, or has never given one.
            ValueError: `most_cost` is less than the first call may cost.
        """
        stop: Stop = "calls"
        while self.made < most_calls and self._failures < _MOST_FAILURES:
            room = min(self.llm.concurrency, most_calls - self.made)
            rows = [one.row for one in self.review.most_uncertain(room)]
            replies = self._ask(rows, math.inf if most_cost is None else most_cost, progress)
            if not replies:
                stop = "cost" if rows else "unanswered" if self._was_turned_away else "sure"
                break
            for row in rows[: len(replies)]:
                self._learn(row, replies[row])
        if self._failures >= _MOST_FAILURES or (self._failures and not self.review.answered):
            raise ConnectionError(
                f"{self.llm.model} gave no answer to the last {counted(self._failures, 'call')}: "
                f"{self._reason}. The same command goes on from here"
            )
        return stop

    def _ask(
        self, rows: list[int], most_cost: float, progress: Callable[[], object]
    ) -> dict[int, Reply]:
        """The replies about the first of these rows: as many as the money is sure to pay for."""
        flying: dict[Future[Reply], tuple[int, int, float]] = {}
        replies: dict[int, Reply] = {}

        def collect() -> None:
            for future in as_completed(list(flying)):
                (row, number, reserved), reply = flying.pop(future), future.result()
                self.calls.end(number, reply)
                replies[row] = reply
                self.made -= was_turned_away(reply)
                self.cost += (reply.cost or 0.0) - reserved
                progress()

        try:
            for row in rows:
                context, encoded = self.source.context(row), self.review.rows[[row]]
                case = case_for(self.review.bandit, self.llm, context, row=encoded)
                most = self.llm.most_cost(case)
                if most and most > most_cost and not self.made:
                    raise ValueError(
                        f"--max-cost pays for no call, since one may cost up to {most:.2g}. Raise "
                        "it, or allow shorter replies, as in --llm MODEL,max_tokens=50"
                    )
                if self.cost + (most or 0.0) > most_cost:
                    break
                number = self.calls.begin(self.source.keys[row], self.llm.model, most)
                self.made, self.cost = self.made + 1, self.cost + (most or 0.0)
                flying[self.llm.ask(case)] = row, number, most or 0.0
            collect()
        except KeyboardInterrupt:
            collect()  # These calls are paid for. A second Ctrl-C gives them up.
            raise
        return replies

    def _learn(self, row: int, reply: Reply) -> None:
        """A row without an answer is skipped. If no reply came at all, a later run asks again."""
        actions = [] if reply.action is None else [self.review.actions.index(str(reply.action))]
        self.review.answer(row, actions)
        self._failures = self._failures + 1 if reply.reason else 0
        self._reason = reply.reason
        self._was_turned_away |= was_turned_away(reply)

    def write(self) -> pl.DataFrame:
        """Write the table with each row's label and its source, and return those columns.

        A row of which the model said "none of these" has no action. The model's rows have no
        confidence, since it gives none.
        """
        replies = self.calls.replies()
        nones = {one.row for one in replies if one.outcome == "none"}
        models = {one.row: one.model for one in replies}
        keys = pl.Series(self.source.keys).gather(self.review.answered_through())
        result = self.review.result()
        is_none = keys.is_in(nones) & (result["chosen_by"] == "bandit")
        by_model = is_none | (result["chosen_by"] == "expert")
        result = result.with_columns(
            action=pl.when(~is_none).then("action"),
            confidence=pl.when(~by_model).then("confidence"),
            chosen_by=pl.when(by_model).then(pl.lit(MODEL_LABELLED)).otherwise("chosen_by"),
            model=pl.when(by_model).then(pl.Series(map(models.get, keys), dtype=pl.String)),
        )
        self.source.write(result)
        self.calls.add_written(fingerprint(self.source.out))
        return result
