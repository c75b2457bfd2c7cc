"""Workers on this machine: one process each, so that a crash costs one run."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from joblib.externals import loky

from cbhf.data.dataset import Dataset
from cbhf.study.job import Batch, Outcome, reason, work

Deliver = Callable[[list[Outcome]], object]

# A message to a worker costs a millisecond or two, so short runs go together, up to this long.
CHUNK_SECONDS = 0.15
# With one thread each, workers do not compete, and sums come out the same however many there are.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_DIED = "its worker died: a crash, or too little memory"
_held: dict[str, Dataset] = {}


class Pool:
    """Runs batches in `size` processes. One of them takes the stacks, if there are any."""

    def __init__(self, size: int) -> None:
        self.size, self.closed = size, False
        self._workers: list[Any] = []
        self._lock = threading.Lock()
        self._seconds: dict[object, float] = {}

    def start(
        self, batches: Sequence[Batch], data: Mapping[str, Dataset], deliver: Deliver
    ) -> None:
        """Begin. `deliver` gets the outcomes of each batch, from another thread."""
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
            worker.shutdown(kill_workers=True)

    def _feed(
        self, queues: list[deque[Batch]], data: Mapping[str, Dataset], deliver: Deliver
    ) -> None:
        worker, suspects = None, list[Batch]()
        while not self.closed and (chunk := [suspects.pop()] if suspects else self._take(queues)):
            try:
                worker = worker or self._worker()
                rows = data[chunk[0].checksum]
                done = self._call(worker, chunk, None) or self._call(worker, chunk, rows)
            except Exception as error:
                died = isinstance(error, loky.BrokenProcessPool)
                worker = None if died else worker
                if len(chunk) > 1:
                    suspects += chunk
                elif not self.closed:
                    deliver(chunk[0].failed(_DIED if died else reason(error)))
                continue
            for batch, outcomes in zip(chunk, done, strict=True):
                if measures := outcomes[0].measures:
                    self._seconds[_kind(batch)] = measures["wall_seconds"] * len(outcomes)
                deliver(outcomes)

    def _take(self, queues: list[deque[Batch]]) -> list[Batch]:
        """The next batch, with those after it while their like have proved short."""
        chunk: list[Batch] = []
        with self._lock:
            queue, seconds = next(filter(None, queues), deque[Batch]()), 0.0
            while queue:
                seconds += self._seconds.get(_kind(queue[0]), CHUNK_SECONDS)
                if chunk and (seconds >= CHUNK_SECONDS or queue[0].checksum != chunk[0].checksum):
                    break
                chunk.append(queue.popleft())
        return chunk

    def _worker(self) -> Any:
        worker = loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._workers.append(worker)
        return worker

    def _call(self, worker: Any, chunk: list[Batch], data: Dataset | None) -> Any:
        with self._lock:
            if self.closed:
                raise RuntimeError("the pool is closed")
            future = worker.submit(_work, chunk, data)
        return future.result()


def _kind(batch: Batch) -> object:
    job = batch.jobs[0]
    return job.checksum, job.agent.identity, job.rounds, job.evaluations


def _begin(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(chunk: list[Batch], data: Dataset | None) -> list[list[Outcome]]:
    """Nothing, if the worker must first be sent the data. Batches come in order of data set."""
    checksum = chunk[0].checksum
    if data is not None:
        _held.clear()
        _held[checksum] = data
    return [work(batch, _held[checksum]) for batch in chunk if checksum in _held]
