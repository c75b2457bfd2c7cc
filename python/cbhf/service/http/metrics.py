"""The server's figures, for Prometheus."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
    """Times requests, and reads the rest from the engine when it is scraped."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._registry = runtime, CollectorRegistry()
        self._registry.register(self)
        seconds = Histogram(
            "cbhf_request_seconds",
            "Time to a reply, with any wait for an answer.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._series = cache(seconds.labels)

    def observe(self, route: str, status: int, seconds: float) -> None:
        """Count a request."""
        self._series(route, status).observe(seconds)

    def text(self) -> bytes:
        """Prometheus's text format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Called by the registry."""
        stats = figures.stats(self._runtime.engine)
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"cbhf_{name}", meaning, stats[name])
        yield CounterMetricFamily(
            "cbhf_commits", "Commits since the start.", self._runtime.group_commit.commits
        )
        accuracy, alarm = stats["accuracy"] or {}, stats["alarm"]
        failure = self._runtime.group_commit.failure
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
            "accuracy_alarm": (bool(alarm), "1 while the accuracy is lower than it was."),
            "model_version": (stats["version"], "The version of the model."),
            "learning": (stats["learning"], "0 while the model is frozen."),
            "store_failing": (bool(failure), "1 while the store cannot be written."),
        }
        for name, (value, meaning) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"cbhf_{name}", meaning, value)
        total = self._runtime.engine.timeline.total()
        bounds = [*(f"0.{tenth}" for tenth in range(1, 10)), "+Inf"]
        buckets = list(zip(bounds, accumulate(total.tenths), strict=True))
        meaning = "The chance that a decision is right."
        yield HistogramMetricFamily("cbhf_confidence", meaning, buckets, total.confidence)
        trust = GaugeMetricFamily("cbhf_expert_trust", "Chance of being right.", labels=["expert"])
        for name, standing in stats["experts"].items():
            if standing["trust"] is not None:
                trust.add_metric([name], standing["trust"])
        yield trust


class RequestTimer:
    """ASGI middleware that tells the metrics each request's route, status and duration."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start" and "endpoint" in scope:
                seconds = time.perf_counter() - began
                self._metrics.observe(scope["endpoint"].__name__, message["status"], seconds)
            await send(message)

        await self._app(scope, receive, send_timed)
