"""Running the application on uvicorn."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import Sequence

import uvicorn

from cbhf.experts import LLM
from cbhf.service.engine import Engine
from cbhf.service.http.app import create_app
from cbhf.service.http.connections import KEEP_ALIVE_SECONDS, IdleTimeout
from cbhf.service.registry import Registry


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 takes any port that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise OSError(f"cannot listen on {host}, port {port}: {reason}") from None


class Server:
    """Serves a store's bandits. There is no access log, since paths hold the application's ids.

    Args:
        engine: The default bandit, open.
        owner_token: An owner's token that works beside those in the store.
        keep: For how many seconds decisions are kept before they are erased. None is for ever.
        llms: The language models that answer the questions addressed to them.

    Attributes:
        registry: All the bandits.
        runtime: The default one.
    """

    def __init__(
        self,
        engine: Engine,
        owner_token: str | None = None,
        keep: float | None = None,
        llms: Sequence[LLM] = (),
    ) -> None:
        self.registry = Registry(engine, keep, llms)
        self.runtime = self.registry.default
        self._idle_timeout = IdleTimeout(create_app(self.registry, owner_token))
        config = uvicorn.Config(
            self._idle_timeout,
            http=self._idle_timeout.protocol_class(),
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self, listener: socket.socket) -> None:
        """Serve until `stop` is called."""
        with asyncio.Runner(loop_factory=self._uvicorn.config.get_loop_factory()) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        serving = asyncio.create_task(self._uvicorn.serve([listener]))
        while not serving.done():
            await asyncio.wait([serving], timeout=0.1)
            self._idle_timeout.close_idle()
            if self._uvicorn.should_exit:
                self.registry.stop()
        serving.result()

    def stop(self) -> None:
        """Finish the requests in progress, and let `run` return. Any thread may call this."""
        self._uvicorn.should_exit = True

    def run_until_signalled(self, listener: socket.socket) -> None:
        """Serve as the whole process, until Ctrl-C or SIGTERM."""
        # uvicorn raises the signal again when it has stopped, which would skip the last snapshot.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.stop())
        # Requests that wait for a commit would otherwise be walked by the collector many times.
        gc.freeze()
        gc.set_threshold(20_000)
        # Each query hands the GIL to any background thread, which by default keeps it for 5 ms.
        sys.setswitchinterval(0.0001)
        self.run(listener)
