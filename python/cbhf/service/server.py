"""The app on uvicorn."""

import gc
import signal
import socket

import uvicorn

from cbhf.service.app import create_app
from cbhf.service.connection import Connection
from cbhf.service.desk import Desk
from cbhf.service.engine import Engine
from cbhf.service.route import with_shortcuts


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise OSError(f"cannot listen on {host}, port {port}: {reason}") from None


class Server(uvicorn.Server):
    """Serves an engine. There is no access log, since paths hold the application's ids."""

    def __init__(self, engine: Engine, owner_token: str | None = None) -> None:
        self.desk = Desk(engine)
        config = uvicorn.Config(
            with_shortcuts(create_app(self.desk, owner_token), "decide", "reward"),
            http=Connection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Those who wait for an answer get their decision as it stands."""
        self.desk.stop_waiting()
        await super().shutdown(sockets)

    def run_until_stopped(self, listener: socket.socket) -> None:
        """Return after Ctrl-C or SIGTERM."""
        # uvicorn raises the signal again when it has stopped, which would skip the last snapshot.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self.handle_exit)
        # Requests that wait for a commit would otherwise be walked by the collector many times.
        gc.freeze()
        gc.set_threshold(20_000)
        self.run([listener])
