#!/usr/bin/env python3
"""Sells 1,000,000 units with no sink, then times each sink from an empty database until it has them all.

The databases run with their default settings. Each must take 30,000 orders a second.
"""

import contextlib
import getpass
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from beside import beside, wait_for
from crowd import load, sale
from database import free_port, postgres
from stage import ON_CORE_0, Stage, parser, require, staged

LEAST_RATE = 30_000


@dataclass
class Sink:
    name: str
    url: str
    client: list[str]
    """Runs the statement that follows it."""

    def query(self, statement: str) -> int:
        return int(subprocess.run([*self.client, statement], check=True, capture_output=True).stdout)


@contextlib.contextmanager
def postgres_sink() -> Iterator[Sink]:
    with postgres() as url:
        yield Sink("PostgreSQL", url, ["psql", url, "-Atc"])


@contextlib.contextmanager
def mariadb_sink() -> Iterator[Sink]:
    port = free_port()
    client = f"mariadb --no-defaults -h 127.0.0.1 -P {port} -u root test -Ne".split()
    sink = Sink("MariaDB", f"mysql://root@127.0.0.1:{port}/test", client)
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        create = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL)
        listen = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with beside(["mariadbd", *common, *listen, f"--log-error={folder}/log"]) as server:
            wait_for("MariaDB answers", lambda: sink.query("SELECT 1"), server)
            yield sink


def catches_up(stage: Stage, sink: Sink, orders: int) -> bool:
    without_sink = stage.config.read_text()
    stage.config.write_text(f'{without_sink}[[sink]]\nurl = "{sink.url}"\n')
    stage.start()
    started = time.monotonic()
    wait_for("the sink has caught up", lambda: stage.metric("sink_lag_events") == 0, stage.process)
    seconds = time.monotonic() - started
    rows = sink.query("SELECT count(*) FROM doorbuster_orders")
    stage.stop()
    stage.config.write_text(without_sink)

    rate = int(rows / seconds)
    print(f"{sink.name}: {rows} of {orders} orders in {seconds:.2f} s, {rate} a second (least: {LEAST_RATE})")
    return rows == orders and rate >= LEAST_RATE


def check(stage: Stage, orders: int) -> None:
    load(stage, f"--requests {orders} --pipeline 16 --timeout 60s")
    stage.stop()
    missed = []
    for empty_sink in (postgres_sink, mariadb_sink):
        with empty_sink() as sink:
            if not catches_up(stage, sink, orders):
                missed.append(sink.name)
    require(not missed, f"slow or short of orders: {', '.join(missed)}")


flags = parser(__doc__)
flags.add_argument("--orders", type=int, default=1_000_000)
options = flags.parse_args()
with staged(options.bin, sale(options.orders), launcher=ON_CORE_0) as running:
    check(running, options.orders)
