"""Workers on this machine: one process each, so that a crash costs one run."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from joblib.externals import loky

from cbhf.data.dataset import Dataset
from cbhf.study.job import Batch, Outcome, reason, work

Deliver = Callable[[list[Outcome]], object]

# With one thread each, workers do not compete, and sums come out the same however many there are.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_held: dict[str, Dataset] = {}


class Pool:
    """Runs batches in `size` processes. One of them takes the stacks, if there are any."""

    def __init__(self, size: int) -> None:
        self.size, self.closed = size, False
        self._workers: list[Any] = []
        self._lock = threading.Lock()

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
        worker = None
        for queue in queues:
            with suppress(IndexError):
                while not self.closed:
                    batch = queue.popleft()
                    try:
                        worker = worker or self._worker()
                        outcomes = self._submit(worker, batch, None)
                        deliver(outcomes or self._submit(worker, batch, data[batch.checksum]))
                    except loky.BrokenProcessPool:
                        worker = None
                        if not self.closed:
                            deliver(batch.failed("its worker died: a crash, or too little memory"))
                    except Exception as error:
                        if not self.closed:
                            deliver(batch.failed(reason(error)))

    def _worker(self) -> Any:
        worker = loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._workers.append(worker)
        return worker

    def _submit(self, worker: Any, batch: Batch, data: Dataset | None) -> Any:
        with self._lock:
            if self.closed:
                raise RuntimeError("the pool is closed")
            future = worker.submit(_work, batch, data)
        return future.result()


def _begin(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(batch: Batch, data: Dataset | None) -> list[Outcome]:
    """Nothing, if the worker must first be sent the data. Batches come in order of data set."""
    if data is not None:
        _held.clear()
        _held[batch.checksum] = data
    return work(batch, _held[batch.checksum]) if batch.checksum in _held else []
