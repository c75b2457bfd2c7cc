"""Workers of a Dask cluster. They need cbhf, and none of the data, code or results of the study."""

import pickle
import threading
import warnings
from collections.abc import Mapping, Sequence
from queue import SimpleQueue
from typing import Any

from cbhf._support.extras import needs
from cbhf._support.faults import reason
from cbhf.study.job import JobBatch, JobResult, StudyData
from cbhf.study.pool import Deliver
from cbhf.study.worker import Worker, WorkerDiedError

with needs("dask"):
    import distributed

_this_thread = threading.local()


def work_in_subprocess(batch: JobBatch, data: StudyData) -> list[JobResult]:
    """Run a batch on a Dask worker, in a process that the worker keeps for this thread.

    If a crash ended the Dask worker itself, the scheduler would blame every run queued there.
    """
    if getattr(_this_thread, "worker", None) is None:
        _this_thread.worker = Worker()
    worker: Worker = _this_thread.worker
    try:
        return worker.run([batch], data)[0]
    except WorkerDiedError as error:
        _this_thread.worker = None
        return batch.failed(reason(error))


class DaskWorkers:
    """Runs batches on the workers of the scheduler at `address`."""

    def __init__(self, address: str) -> None:
        client: Any = distributed.Client
        try:
            self._client = client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConnectionError(f"scheduler: cannot reach {address}: {error}") from None
        self.size = sum(self._client.nthreads().values())
        self._held: list[Any] = []

    def start(
        self, batches: Sequence[JobBatch], data: Mapping[str, StudyData], deliver: Deliver
    ) -> None:
        """Begin. `deliver` gets the outcomes of each batch, from another thread."""
        waiting, finished = dict[Any, JobBatch](), SimpleQueue[Any]()
        for place, checksum in enumerate(dict.fromkeys(batch.checksum for batch in batches)):
            # Data is sent as a task, which the scheduler can repeat if a worker is lost.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                held = self._client.submit(pickle.loads, pickle.dumps(data[checksum]), pure=False)
            self._held.append(held)
            some = [batch for batch in batches if batch.checksum == checksum]
            futures = self._client.map(
                work_in_subprocess, some, data=held, pure=False, priority=-place
            )
            waiting.update(zip(futures, some, strict=True))
        for future in waiting:
            future.add_done_callback(finished.put)

        # Results are fetched on a daemon thread of our own. Fetching can block for ever once the
        # client is closed, and at exit Python would wait for the thread that Dask calls back from.
        def fetch() -> None:
            while waiting:
                batch = waiting.pop(future := finished.get())
                try:
                    deliver(future.result())
                except BaseException as error:  # Losing the scheduler cancels every future.
                    deliver(batch.failed(reason(error)))

        threading.Thread(target=fetch, daemon=True).start()

    def close(self) -> None:
        """Cancel the runs that have not finished."""
        self._client.close()
