"""Workers on this machine: one process each, so that a crash costs one run."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from cbhf._support.faults import reason
from cbhf.study.job import JobBatch, JobResult, StudyData
from cbhf.study.worker import Worker

Deliver = Callable[[list[JobResult]], object]

# A message to a worker takes up to a millisecond, so short runs go together, up to this long.
CHUNK_SECONDS = 0.15


class LocalWorkers:
    """Runs batches in `size` processes. One of them takes the stacks, if there are any."""

    def __init__(self, size: int) -> None:
        self.size, self.closed = size, False
        self._workers: list[Worker] = []
        self._lock = threading.Lock()
        self._seconds: dict[object, float] = {}

    def start(
        self, batches: Sequence[JobBatch], data: Mapping[str, StudyData], deliver: Deliver
    ) -> None:
        """Begin. `deliver` gets the results of each batch, from another thread."""
        stacks = deque(batch for batch in batches if batch.device)
        singles = deque(batch for batch in batches if not batch.device)
        for place in range(min(self.size, len(singles) + bool(stacks))):
            queues = [stacks, singles] if place == 0 else [singles]
            threading.Thread(target=self._feed, args=(queues, data, deliver), daemon=True).start()

    def close(self) -> None:
        """End every worker, whatever it is doing."""
        with self._lock:
            self.closed = True
        for worker in self._workers:
            worker.end()

    def _feed(
        self, queues: list[deque[JobBatch]], data: Mapping[str, StudyData], deliver: Deliver
    ) -> None:
        worker, suspects = None, list[JobBatch]()
        while not self.closed and (chunk := [suspects.pop()] if suspects else self._take(queues)):
            try:
                worker = worker or self._worker()
                done = worker.run(chunk, data[chunk[0].checksum])
            except Exception as error:
                worker = None
                if len(chunk) > 1:
                    suspects += chunk
                elif not self.closed:
                    deliver(chunk[0].failed(reason(error)))
                continue
            for batch, outcomes in zip(chunk, done, strict=True):
                if measures := outcomes[0].measures:
                    self._seconds[_kind(batch)] = measures["wall_seconds"] * len(outcomes)
                deliver(outcomes)

    def _take(self, queues: list[deque[JobBatch]]) -> list[JobBatch]:
        """The next batch, and more if batches of their kind have proved to be short."""
        chunk: list[JobBatch] = []
        with self._lock:
            queue, seconds = next(filter(None, queues), deque[JobBatch]()), 0.0
            while queue:
                seconds += self._seconds.get(_kind(queue[0]), CHUNK_SECONDS)
                if chunk and (seconds >= CHUNK_SECONDS or queue[0].checksum != chunk[0].checksum):
                    break
                chunk.append(queue.popleft())
        return chunk

    def _worker(self) -> Worker:
        with self._lock:
            if self.closed:
                raise RuntimeError("the pool is closed")
            self._workers.append(Worker())
            return self._workers[-1]


def _kind(batch: JobBatch) -> object:
    job = batch.jobs[0]
    return job.checksum, job.agent.identity, job.rounds, job.evaluations
