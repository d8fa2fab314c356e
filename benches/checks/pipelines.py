"""Clients that pipeline requests as fast as a server takes them, and throw the replies away."""

import contextlib
import itertools
import selectors
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from stage import require

BATCH = 2000
LAST = b"GET /v1/last HTTP/1.1\r\nHost: check\r\nConnection: close\r\n\r\n"


def request(line: str, token: str = "", body: str = "", headers: str = "") -> bytes:
    head = f"{line} HTTP/1.1\r\nHost: check\r\nAuthorization: Bearer {token}\r\n{headers}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def send_all(port: int, requests: Iterable[bytes], status: int) -> int:
    """Sends them on one connection. Returns how many there were; each must get `status`."""
    connection, sent = socket.create_connection(("127.0.0.1", port), 120), 0

    def write() -> None:
        nonlocal sent
        remaining = iter(requests)
        while batch := list(itertools.islice(remaining, BATCH)):
            connection.sendall(b"".join(batch))
            sent += len(batch)
        connection.sendall(LAST)

    writer, wanted = threading.Thread(target=write), f"HTTP/1.1 {status} ".encode()
    writer.start()
    answered, tail = 0, b""
    while received := connection.recv(1 << 20):
        answered += (tail + received).count(wanted)
        tail = (tail + received)[1 - len(wanted) :]
    writer.join()
    connection.close()
    require(answered == sent, f"{answered} of {sent} requests were answered {status}")
    return sent


@dataclass
class Greed:
    name: str
    port: int
    connections: int
    requests: Iterator[bytes]
    """Each is written whole. It may hold a pipeline."""
    reads: bool = True
    received: int = 0


@dataclass
class Pipe:
    greed: Greed
    unsent: memoryview


def be_greedy(greeds: list[Greed], seconds: float) -> None:
    """Keeps every connection full for `seconds`, and opens again those that the server closes."""
    selector, sink = selectors.DefaultSelector(), bytearray(1 << 18)

    def connect(greed: Greed) -> None:
        connection = socket.create_connection(("127.0.0.1", greed.port))
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32 << 10)
        connection.setblocking(False)
        events = selectors.EVENT_WRITE | (selectors.EVENT_READ if greed.reads else 0)
        selector.register(connection, events, Pipe(greed, memoryview(b"")))

    def step(connection: socket.socket, pipe: Pipe, events: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if events & selectors.EVENT_READ:
                if not (length := connection.recv_into(sink)):
                    raise ConnectionError
                pipe.greed.received += length
            if events & selectors.EVENT_WRITE:
                pipe.unsent = pipe.unsent or memoryview(next(pipe.greed.requests))
                pipe.unsent = pipe.unsent[connection.send(pipe.unsent) :]

    for greed in greeds:
        for _ in range(greed.connections):
            connect(greed)
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        for key, events in selector.select(0.1):
            assert isinstance(key.fileobj, socket.socket)
            try:
                step(key.fileobj, key.data, events)
            except ConnectionError:
                selector.unregister(key.fileobj)
                key.fileobj.close()
                connect(key.data.greed)
