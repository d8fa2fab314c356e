"""A throwaway PostgreSQL on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from stage import require


def program(name: str) -> str:
    # Debian keeps the server's programs off the PATH.
    return str(max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=name))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Gives the database's URL."""
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        create = [program("initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run(create, cwd=folder, user=user, check=True, capture_output=True)
        serve = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", "", "-p", str(port)]
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        with subprocess.Popen(serve, cwd=folder, user=user, stderr=subprocess.DEVNULL) as server:
            try:
                while subprocess.run([program("pg_isready"), "-q", "-d", url]).returncode:
                    require(server.poll() is None, "PostgreSQL did not start")
                    time.sleep(0.05)
                yield url
            finally:
                server.send_signal(signal.SIGQUIT)
