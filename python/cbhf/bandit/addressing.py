"""Questions to experts who have prices: consulting, charging and declining."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from cbhf import events
from cbhf._support.arguments import number
from cbhf.bandit.changes import Changes
from cbhf.bandit.rounds import id_of, to_act_on
from cbhf.decision import Decision, Name
from cbhf.experts import LLM, consulting
from cbhf.gates import Spend
from cbhf.pricing import Experts, Profile, profiles_as_json


class Addressing(Changes):
    """The experts whom a bandit can address, and the money that their answers cost."""

    @property
    def experts(self) -> dict[str, Profile]:
        """The experts who have prices. Assigning to it calls `set_experts`."""
        with self._lock:
            listed = json.loads(self._core.experts())
        return {name: Profile(**fields) for name, fields in listed.items()}

    @experts.setter
    def experts(self, experts: Experts) -> None:
        self.set_experts(experts)

    def set_experts(self, experts: Experts, *, by: str | None = None) -> None:
        """Replace the experts whom questions are addressed to. One who stays keeps their record.

        Args:
            experts: Each expert's name, with a price or a `cbhf.experts.Profile`.
            by: Who makes the change, for the event.

        Raises:
            UnknownActionError: A specialist's action is not in use.
        """
        profiles = profiles_as_json(experts)
        if not profiles and isinstance(self.settings.gate, Spend):
            raise ValueError(f"experts: gate {self.settings.gate} needs at least one price")
        self._change(events.ExpertsSet, by, experts=profiles)

    def accounts(self) -> dict[str, Any] | None:
        """The money spent and the experts' records, for `set_accounts`; None without prices."""
        with self._lock:
            return json.loads(self._core.accounts()) if self.experts else None

    def set_accounts(self, accounts: Mapping[str, Any]) -> None:
        """Go on from another bandit's `accounts`, so that a new model keeps the same spending cap.

        Args:
            accounts: Those of a bandit with the same gate. Set the experts and the gate first.
        """
        with self._lock:
            self._submit(events.AccountsSet(time=self._now(), accounts=accounts))

    def consult(self, decision: Decision, expert: LLM | Sequence[LLM]) -> Decision:
        """Put a decision's question to a language model now, and learn from its answer.

        If the model fails, the bandit's own action stands, and the question is refunded or passed
        on. A decision that does not ask, or asks somebody else, comes back as it is.

        Args:
            decision: What `decide` returned.
            expert: A model, or several. Where experts have prices, only the addressee is asked.

        Returns:
            The decision to act on. If its `ask` is still true, it waits for its `expert`.
        """
        return consulting.consult(self, decision, expert)

    async def consult_async(self, decision: Decision, expert: LLM | Sequence[LLM]) -> Decision:
        """`consult` for a coroutine, so that many questions can be in flight at once."""
        return await consulting.consult_async(self, decision, expert)

    def charge(self, decision: Decision | Name, amount: float) -> None:
        """Say what a waiting question costs, in place of its addressee's price.

        Where the cost is known only afterwards, charge the most that it can be, ask, and charge
        the real cost. Then no number of questions in flight can pass a spending cap.

        Args:
            decision: The decision, or its id.
            amount: The cost. It stays spent even if the addressee declines.

        Raises:
            OverBudgetError: The amount would pass the cap of a `spend` gate.
            AlreadyAnsweredError: The question has been answered.
            DecisionExpiredError: The decision waits for no answer.
        """
        amount = number("amount", amount, 0)
        with self._lock:
            try:
                self._core.charge(id_of(decision), amount, self._clock())
            finally:
                self._publish()

    def decline(self, decision: Decision | Name) -> Decision:
        """Say that a question's addressee gives no answer. Their price is refunded.

        Args:
            decision: The decision, or its id.

        Returns:
            The decision to act on. If another expert is worth asking, its `expert` names them.
            Otherwise the question is withdrawn, and `ask` is False.

        Raises:
            AlreadyAnsweredError: The question has been answered.
            DecisionExpiredError: The decision waits for no answer.
        """
        with self._lock:
            try:
                after = to_act_on(*self._core.decline(id_of(decision), self._clock()))
            finally:
                self._publish()
        return after._replace(ask=after.expert is not None)
