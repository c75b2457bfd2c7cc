"""Workers of a Dask cluster. They need cbhf, and none of the data, code or results of the study."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from cbhf.data.dataset import Dataset
from cbhf.extras import needs
from cbhf.study.job import Batch, Outcome, reason, work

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
        self._futures: list[Any] = []
        self.closed = False

    def start(
        self,
        batches: Sequence[Batch],
        data: Mapping[str, Dataset],
        deliver: Callable[[list[Outcome]], object],
    ) -> None:
        """Begin. `deliver` gets the outcomes of each batch, from another thread."""

        def finished(batch: Batch, future: Any) -> None:
            try:
                outcomes = future.result()
            except BaseException as error:  # Losing the scheduler cancels a future.
                outcomes = batch.failed(reason(error))
            if not self.closed:
                future.release()
                deliver(outcomes)

        for place, checksum in enumerate(dict.fromkeys(batch.checksum for batch in batches)):
            # Scattered data would be lost with its workers; the scheduler can repeat a task.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                held = self._client.submit(pickle.loads, pickle.dumps(data[checksum]), pure=False)
            some = [batch for batch in batches if batch.checksum == checksum]
            futures = self._client.map(work, some, data=held, pure=False, priority=-place)
            self._futures += [held, *futures]
            for batch, future in zip(some, futures, strict=True):
                future.add_done_callback(partial(finished, batch))

    def close(self) -> None:
        """Withdraw what has not finished."""
        self.closed = True
        self._client.close()
