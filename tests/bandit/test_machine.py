"""Any order of calls, against a model that is little more than a dict."""

from dataclasses import dataclass

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import cbhf
from worlds import CORE_AGENTS, Clock

MAX_OPEN, DEADLINE = 6, 100
contexts = st.sampled_from([[1.0, 0.0], [0.0, -3.5], [0.0, 0.0], "card lost", {"amount": 3}])
picks = st.integers(0, 1000)


@dataclass
class Open:
    decision: cbhf.Decision
    time: float
    waiting: bool
    answered: bool = False
    rewarded: bool = False


class Life(RuleBasedStateMachine):
    @initialize(agent=st.sampled_from(CORE_AGENTS), feedback=st.sampled_from(["teach", "ar", "rm"]))
    def start(self, agent, feedback):
        self.clock, self.actions, self.open, self.ids = Clock(), ["a", "b", "c"], {}, []
        limits = {"max_open": MAX_OPEN, "reward_after": DEADLINE, "clock": self.clock}
        self.bandit = cbhf.Bandit(self.actions, agent, "random:0.6", feedback, **limits)
        names = ["decisions", "questions", "answers", "rewards", "expired", "expired_questions"]
        self.counts, self.closed = dict.fromkeys(names, 0), {}

    def settle(self):
        for id, entry in list(self.open.items()):
            done, crowded = entry.rewarded and not entry.waiting, len(self.open) > MAX_OPEN
            if done or crowded or self.clock.now - entry.time >= DEADLINE:
                self.counts["expired"] += not entry.rewarded
                self.counts["expired_questions"] += entry.waiting
                self.closed[id], entry.rewarded = self.open.pop(id), True
        self.closed = dict(list(self.closed.items())[-MAX_OPEN:])

    @rule(context=contexts, some=st.none() | st.lists(picks, min_size=1))
    def decide(self, context, some):
        allowed = some and [self.actions[pick % len(self.actions)] for pick in some]
        decision = self.bandit.decide(context, allowed)
        assert decision.action in (allowed or self.actions)
        assert decision.id not in self.ids
        assert decision.floor <= decision.probability <= 1
        self.ids.append(decision.id)
        self.open[decision.id] = Open(decision, self.clock.now, decision.ask)
        self.counts["decisions"] += 1
        self.counts["questions"] += decision.ask
        self.settle()

    def pick(self, pick):
        id = self.ids[-1 - pick % min(len(self.ids), 16)]
        return id, self.open.get(id) or self.closed.get(id)

    def refused(self, call, *arguments):
        before = self.bandit.to_bytes()
        with pytest.raises(ValueError, match="id"):
            call(*arguments)
        assert self.bandit.to_bytes() == before

    @precondition(lambda self: self.ids)
    @rule(pick=picks, some=st.lists(picks, max_size=2), by_id=st.booleans())
    def advise(self, pick, some, by_id):
        (id, entry), advice = self.pick(pick), [self.actions[p % len(self.actions)] for p in some]
        if entry is None or entry.answered:
            return self.refused(self.bandit.advise, id, advice)
        given = self.bandit.advise(id if by_id else entry.decision, advice)
        assert given == entry.decision or (given.action in advice and not (by_id or entry.rewarded))
        entry.decision, entry.answered, entry.waiting = given, True, False
        self.counts["answers"] += 1
        self.settle()

    @precondition(lambda self: self.ids)
    @rule(pick=picks, reward=st.floats(-1e6, 1e6))
    def reward(self, pick, reward):
        id, entry = self.pick(pick)
        if entry is None or entry.rewarded:
            return self.refused(self.bandit.reward, id, reward)
        self.bandit.reward(entry.decision, reward)
        entry.rewarded = True
        self.counts["rewards"] += 1
        self.settle()

    @rule(name=st.sampled_from("abcde"))
    def add_or_remove(self, name):
        if name not in self.actions:
            self.bandit.add_action(name)
            self.actions.append(name)
        elif len(self.actions) > 1:
            self.bandit.remove_action(name)
            self.actions.remove(name)

    @rule(seconds=st.integers(0, 70))
    def wait(self, seconds):
        self.clock.now += seconds
        self.bandit.expire()
        self.settle()

    @rule()
    def save_and_load(self):
        saved = self.bandit.to_bytes()
        self.bandit = cbhf.Bandit.from_bytes(saved, clock=self.clock)
        assert self.bandit.to_bytes() == saved

    @invariant()
    def agrees_with_the_model(self):
        stats, waiting = self.bandit.stats(), [id for id, e in self.open.items() if e.waiting]
        assert {name: stats[name] for name in self.counts} == self.counts
        assert stats["open"] == len(self.open)
        assert stats["spent"] == self.counts["questions"] - self.counts["expired_questions"]
        assert [question.id for question in self.bandit.questions()] == waiting
        assert self.bandit.actions == self.actions
        assert self.bandit.probabilities([1.0, 1.0]).sum() == pytest.approx(1)


TestLife = Life.TestCase
