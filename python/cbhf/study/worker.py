"""A worker process, and the handle by which a pool talks to it through its standard streams.

`multiprocessing` would run the user's script again in each worker, and joblib restarts a worker
whose memory grows, which importing PyTorch makes it do.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from cbhf.study.job import JobBatch, JobResult, StudyData, work

# With one thread each, workers do not compete, and sums come out the same however many there are.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class WorkerDiedError(RuntimeError):
    """The process ended before it answered."""


class Worker:
    """A process that holds one data set at a time, and ends when its parent does."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # Ctrl-C is for the parent.
        )
        self._holds: StudyData | None = None

    def run(self, batches: Sequence[JobBatch], data: StudyData) -> list[list[JobResult]]:
        """Run the batches, and return the results of each."""
        try:
            _send((batches, None if data is self._holds else data), self._process.stdin)
            self._holds = data
            outcomes: list[list[JobResult]] = pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.end()
            cause = f"exit status {self._process.returncode}: a crash, or too little memory"
            raise WorkerDiedError(f"its worker died ({cause})") from None
        return outcomes

    def end(self) -> None:
        """Kill the process, whatever it is doing."""
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    """Answer the parent until it closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What the user's code prints must not get into the results pipe.
    sys.stdout = sys.stderr
    waiting = SimpleQueue[Any]()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    held: Any = None
    while True:
        batches, data = waiting.get()
        held = held if data is None else data
        _send([work(batch, held) for batch in batches], answers)


def _send(message: object, pipe: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
