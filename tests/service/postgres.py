"""A PostgreSQL server of the tests' own, in a temporary folder and on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

PASSWORD = "s3cret-of-the-tests"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1],
    ]
    if config := shutil.which("pg_config"):
        found.append(
            Path(subprocess.check_output([config, "--bindir"], text=True).strip(), "initdb")
        )
    for initdb in map(Path, filter(None, found)):
        if initdb.exists():
            return initdb.resolve().parent
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop("PostgreSQL's server is not installed")


class Postgres:
    """Without `fsync` it still loses nothing when it is killed, since the machine goes on."""

    def __init__(self, folder, fsync):
        self.folder, self.fsync, self.programs = folder, fsync, programs()
        self.names = (f"test{number}" for number in itertools.count())
        # PostgreSQL refuses to run as root.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        self.options = {"cwd": folder, "user": "nobody" if is_root else None}
        if is_root:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        settings = "-D data -U admin -E UTF8 --locale C --no-sync -A password --pwfile password"
        command = [self.programs / "initdb", *settings.split()]
        subprocess.run(command, check=True, capture_output=True, **self.options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()
        self.run(f"CREATE ROLE cbhf LOGIN PASSWORD '{PASSWORD}'")

    def url(self, database, user="cbhf"):
        """The user `cbhf` has no rights but to own the tests' databases."""
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        command = [self.programs / "postgres", *settings.split(), "-c", f"fsync={self.fsync}"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)
        while True:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url("postgres", "admin")).close()
            assert self.process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.02)

    def crash(self):
        """Stop at once and with no checkpoint, so that the next start has to recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def paused(self):
        """Within the block, connections stay open and get no reply."""
        (main := psutil.Process(self.process.pid)).suspend()
        processes = [main, *main.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def run(self, statement, database="postgres"):
        with psycopg.connect(self.url(database, "admin"), autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        self.run(f"CREATE DATABASE {(name := next(self.names))} OWNER cbhf")
        yield self.url(name)
        self.run(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running(fsync=False):
    # Not in pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="cbhf-postgres-") as folder:
        server = Postgres(Path(folder), "on" if fsync else "off")
        try:
            yield server
        finally:
            server.crash()
