"""Runs another program beside the server, and waits for it."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import AnyStr

from stage import require

PATIENCE_S = 300


@contextlib.contextmanager
def beside(command: list[str], stop: int = signal.SIGTERM) -> Iterator[subprocess.Popen[bytes]]:
    # Debian keeps daemons off an ordinary user's PATH.
    program = shutil.which(command[0], path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, f"{command[0]} is not installed")
    with subprocess.Popen(command, executable=program, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def wait_for(what: str, holds: Callable[[], object], process: subprocess.Popen[AnyStr]) -> None:
    """Asks until `holds` is true without an error, or `process` has ended."""
    give_up_at = time.monotonic() + PATIENCE_S
    while True:
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            if holds():
                return
        require(process.poll() is None, f"{process.args!r} ended before {what}")
        require(time.monotonic() < give_up_at, f"gave up waiting until {what}")
        time.sleep(0.1)
