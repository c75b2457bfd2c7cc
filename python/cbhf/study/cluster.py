"""Workers of a Dask cluster. They need cbhf, and none of the data, code or results of the study."""

import pickle
import threading
import warnings
from collections.abc import Mapping, Sequence
from queue import SimpleQueue
from typing import Any

from cbhf._support.extras import needs
from cbhf._support.faults import reason
from cbhf.data.dataset import Dataset
from cbhf.study.job import Batch, work
from cbhf.study.pool import Deliver

with needs("dask"):
    import distributed


class Cluster:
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
        self, batches: Sequence[Batch], data: Mapping[str, Dataset], deliver: Deliver
    ) -> None:
        """Begin. `deliver` gets the outcomes of each batch, from another thread."""
        waiting, finished = dict[Any, Batch](), SimpleQueue[Any]()
        for place, checksum in enumerate(dict.fromkeys(batch.checksum for batch in batches)):
            # Scattered data would be lost with its workers; the scheduler can repeat a task.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                held = self._client.submit(pickle.loads, pickle.dumps(data[checksum]), pure=False)
            self._held.append(held)
            some = [batch for batch in batches if batch.checksum == checksum]
            futures = self._client.map(work, some, data=held, pure=False, priority=-place)
            waiting.update(zip(futures, some, strict=True))
        for future in waiting:
            future.add_done_callback(finished.put)

        # Fetching can block for good once the client is closed, and Python waits at its exit for
        # the thread that Dask calls back from.
        def fetch() -> None:
            while waiting:
                batch = waiting.pop(future := finished.get())
                try:
                    deliver(future.result())
                except BaseException as error:  # Losing the scheduler cancels every future.
                    deliver(batch.failed(reason(error)))

        threading.Thread(target=fetch, daemon=True).start()

    def close(self) -> None:
        """Withdraw what has not finished."""
        self._client.close()
