"""The server's figures, for Prometheus."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import Any

from prometheus_client import Histogram, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbhf.experts import LLM
from cbhf.service import figures
from cbhf.service.runtime import Runtime

_COUNTERS = {
    "decisions": "Decisions made.",
    "questions": "Questions put.",
    "answers": "Answers taken.",
    "rewards": "Rewards taken, default ones too.",
    "expired": "Decisions whose reward never came.",
    "expired_questions": "Questions that nobody answered in time.",
    "dropped_questions": "Questions dropped because the bandit had become sure.",
}
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10, 300)


class Metrics:
    """Times requests, and writes all the figures in Prometheus's text format."""

    def __init__(self) -> None:
        self._seconds = Histogram(
            "cbhf_request_seconds",
            "Time to a reply, with any wait for an answer.",
            ["bandit", "route", "status"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._series = cache(self._seconds.labels)

    def observe(self, bandit: str, route: str, status: int, seconds: float) -> None:
        """Count a request. `bandit` is empty if the request reached none."""
        self._series(bandit, route, status).observe(seconds)

    def text(self, others: Iterable[Metric], is_shown: Callable[[str], bool]) -> bytes:
        """The times of the requests to the bandits that are shown, and these other figures."""
        (times,) = self._seconds.collect()
        times.samples = [one for one in times.samples if is_shown(one.labels["bandit"])]
        return generate_latest(_Merged([times, *others]))


class _Merged:
    """A collector with one family for each name, as the text format requires."""

    def __init__(self, families: Iterable[Metric]) -> None:
        self._by_name: dict[str, Metric] = {}
        for family in families:
            if (first := self._by_name.setdefault(family.name, family)) is not family:
                first.samples += family.samples

    def collect(self) -> Iterable[Metric]:
        return self._by_name.values()


def of_bandit(name: str, runtime: Runtime) -> list[Metric]:
    """A bandit's figures, each labelled with its name. Call it through `runtime.read`."""
    families = list(_unlabelled(runtime))
    for family in families:
        family.samples = [
            sample._replace(labels={"bandit": name, **sample.labels}) for sample in family.samples
        ]
    return families


def _unlabelled(runtime: Runtime) -> Iterator[Metric]:
    stats = figures.stats(runtime.engine)
    for name, meaning in _COUNTERS.items():
        yield CounterMetricFamily(f"cbhf_{name}", meaning, stats[name])
    commits = runtime.group_commit.commits
    yield CounterMetricFamily("cbhf_commits", "Commits since the start.", commits)
    accuracy, spending = stats["accuracy"] or {}, stats["spending"] or {}
    gauges = {
        "open_decisions": (stats["open"], "Decisions that wait for something."),
        "waiting_questions": (stats["waiting"], "Questions that wait for an answer."),
        "recent_reward": (stats["recent_reward"], "Mean of about the last 1,000 rewards."),
        "budget_credit": (stats.get("credit"), "Questions that could be put."),
        "wait_median_seconds": (stats["waiting_time"]["median"], "Of recent answers."),
        "automated_share": (stats["automated"], "Recent share of decisions made alone."),
        "accuracy": (accuracy.get("value"), "Of the decisions made alone."),
        "accuracy_low": (accuracy.get("low"), "Lower end of its 95% interval."),
        "accuracy_high": (accuracy.get("high"), "Upper end of its 95% interval."),
        "accuracy_alarm": (bool(stats["alarm"]), "1 while the accuracy is lower than it was."),
        # Gauges and not counters, since a refund lowers them.
        "spent": (spending.get("total"), "What the questions have cost."),
        "left_to_spend": (spending.get("left"), "What the gate allows now."),
        "always_asking_cost": (spending.get("always_asking"), "Of asking at every decision."),
        "model_version": (stats["version"], "The version of the model."),
        "learning": (stats["learning"], "0 while the model is frozen."),
        "store_failing": (bool(runtime.failure), "1 while the store cannot be written."),
    }
    for name, (value, meaning) in gauges.items():
        if value is not None:
            yield GaugeMetricFamily(f"cbhf_{name}", meaning, value)
    total = runtime.engine.timeline.total()
    bounds = [*(f"0.{tenth}" for tenth in range(1, 10)), "+Inf"]
    buckets = list(zip(bounds, accumulate(total.tenths), strict=True))
    meaning = "The chance that a decision is right."
    yield HistogramMetricFamily("cbhf_confidence", meaning, buckets, total.confidence)
    yield _by_expert("trust", "Chance of being right.", stats["experts"])
    yield _by_expert("cost", "What their questions have cost.", spending.get("experts", {}))


def _by_expert(figure: str, meaning: str, experts: Mapping[str, Any]) -> Metric:
    family = GaugeMetricFamily(f"cbhf_expert_{figure}", meaning, labels=["expert"])
    for name, figures_of_one in experts.items():
        if figures_of_one[figure] is not None:
            family.add_metric([name], figures_of_one[figure])
    return family


def of_models(llms: Sequence[LLM]) -> list[Metric]:
    """The use of the server's language models since it started, by all the bandits together."""
    calls = CounterMetricFamily("cbhf_llm_calls", "By outcome.", labels=["expert", "outcome"])
    tokens = CounterMetricFamily("cbhf_llm_tokens", "As reported.", labels=["expert", "kind"])
    for llm in llms:
        for outcome, count in dict(llm.usage.outcomes).items():
            calls.add_metric([llm.name, outcome], count)
        tokens.add_metric([llm.name, "input"], llm.usage.input_tokens)
        tokens.add_metric([llm.name, "output"], llm.usage.output_tokens)
    return [calls, tokens] if llms else []


class RequestTimer:
    """ASGI middleware that tells the metrics each request's route, status and duration."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start" and "endpoint" in scope:
                bandit, route = scope.get("admitted_to", ""), scope["endpoint"].__name__
                self._metrics.observe(bandit, route, message["status"], time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_timed)
