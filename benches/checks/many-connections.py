#!/usr/bin/env python3
"""Holds 15,000 connections open, a third of them dribbling a request, and buys meanwhile.

Every purchase must succeed, and an idle connection must cost the server under 2 KiB, or 16 KiB with --tls.
"""

import asyncio
import resource
import socket
import time

from stage import Client, Stage, parser, require, staged

REQUEST = b"GET /healthz HTTP/1.1\r\nHost: check\r\n\r\n"
# The server would rightly drop the slow clients after 10 s. Here they stay to the end.
PATIENCE = 'request_timeout = "10m"\nidle_timeout = "10m"'
DRIBBLES = 20
PURCHASES_PER_DRIBBLE = 25


def read_reply(connection: socket.socket) -> None:
    reply = connection.recv(4096)
    require(reply.startswith(b"HTTP/1.1 200"), f"a connection was answered {reply!r}")


def connect(stage: Stage) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", stage.tls_port or stage.port), 30)
    if stage.trust:
        return stage.trust.wrap_socket(connection, server_hostname="127.0.0.1")
    return connection


def open_used(stage: Stage, count: int) -> list[socket.socket]:
    """Each has been served once, so the server has had the chance to keep buffers for it."""
    connections = [connect(stage) for _ in range(count)]
    ask_all(connections, REQUEST)
    return connections


def ask_all(connections: list[socket.socket], request: bytes) -> None:
    for connection in connections:
        connection.sendall(request)
    for connection in connections:
        read_reply(connection)


async def check(stage: Stage, total: int) -> None:
    await stage.create_sale("drop", DRIBBLES * PURCHASES_PER_DRIBBLE)
    at_rest, descriptors = stage.resident_kib(), stage.descriptors()
    connections = open_used(stage, total)
    all_idle, dribblers = stage.resident_kib(), connections[::3]
    slowest, most_kib, fewest_open = 0.0, all_idle, total
    for step in range(DRIBBLES):
        for dribbler in dribblers:
            dribbler.sendall(REQUEST[step : step + 1])
        for number in range(PURCHASES_PER_DRIBBLE):
            token, started = stage.token(f"shopper-{step}-{number}"), time.monotonic()
            shopper = await Client.connect(stage.tls_port or stage.port, stage.trust)
            status, reply = await shopper.ask("POST /v1/sales/drop/orders", token)
            shopper.writer.close()
            slowest = max(slowest, time.monotonic() - started)
            require(status == 201, f"a purchase was answered {reply}")
        most_kib = max(most_kib, stage.resident_kib())
        fewest_open = min(fewest_open, stage.descriptors() - descriptors)
    ask_all(dribblers, REQUEST[DRIBBLES:])
    ask_all(connections, REQUEST)

    idle_bytes, limit = (all_idle - at_rest) * 1024 // total, 16384 if stage.trust else 2048
    print(f"{fewest_open} connections open throughout, {len(dribblers)} dribbling")
    print(f"{DRIBBLES * PURCHASES_PER_DRIBBLE} purchases succeeded, the slowest in {slowest:.3f} s")
    print(f"resident KiB: {at_rest} at rest, {all_idle} all idle, {most_kib} while dribbling")
    print(f"{idle_bytes} bytes for each idle connection (limit: {limit})")
    require(idle_bytes < limit, "an idle connection costs too much")


flags = parser(__doc__)
flags.add_argument("--connections", type=int, default=15_000)
flags.add_argument("--tls", action="store_true", help="every connection speaks TLS")
options = flags.parse_args()
_, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
require(hard_limit > options.connections * 1.2, f"the descriptor limit, {hard_limit}, is too low")
resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
with staged(options.bin, PATIENCE, options.tls) as running:
    asyncio.run(check(running, options.connections))
