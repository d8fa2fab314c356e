#!/usr/bin/env python3
"""Does each job that grows with a sale at a usual size and at ten times that.

Neither its processor time nor its memory may grow more than 1.6 times as fast as the job. The
margin is for the caches, which the larger size outgrows.
"""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from crowd import PURCHASE, ask_admin, load, sale
from pipelines import request, send_all
from stage import WINDOW, Json, Stage, parser, require, staged

Costs = dict[str, tuple[float, int]]
"""Processor seconds and peak resident KiB, by job."""
EDITS = 200


def admin(stage: Stage, line: str, body: object = None) -> Json:
    return asyncio.run(ask_admin(stage, line, json.dumps(body) if body else ""))


def processor_seconds(stage: Stage) -> float:
    threads = Path(f"/proc/{stage.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def in_server(stage: Stage, start: Callable[[], object], is_done: Callable[[Json], object]) -> tuple[float, int]:
    before = processor_seconds(stage)
    start()
    while not is_done(admin(stage, "GET /v1/sales/drop")):
        time.sleep(0.05)
    return processor_seconds(stage) - before, stage.peak_resident_kib()


def command(stage: Stage, *arguments: str) -> tuple[float, int]:
    process = subprocess.Popen(stage.command(*arguments), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"{arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def line(binaries: Path, size: int) -> Costs:
    """One payment lets go of half the waiters. One shopper has a tenth as many orders elsewhere."""
    with staged(binaries, sale(2, f"per_user = 2\nwaitlist = {size}")) as stage:
        send_all(stage.port, (request(PURCHASE, stage.token(user)) for user in ("ann", "bo")), 201)
        bodies = ['{"quantity":1}', '{"quantity":2}']
        send_all(stage.port, (request(PURCHASE, stage.token(str(n)), bodies[n % 2]) for n in range(size)), 202)
        order = admin(stage, "GET /v1/sales/drop/orders?user=ann")["orders"][0]["id"]
        served = in_server(
            stage,
            lambda: admin(stage, f"POST /v1/orders/{order}/pay", {"payment_id": "p"}),
            lambda status: status["items"][0]["waiting"] == size // 2,
        )
        terms = json.dumps({**WINDOW, "per_user": size // 10, "items": [{"sku": "a", "stock": size}]})
        send_all(stage.admin_port, [request("PUT /v1/sales/other", stage.admin_token, terms)], 201)
        buy, token = "POST /v1/sales/other/orders", stage.token("regular")
        send_all(stage.port, (request(buy, token, "", f"Idempotency-Key: {n}\r\n") for n in range(size // 10)), 201)
        return {"line": served, "audit": command(stage, "audit"), "export": command(stage, "export", "--format", "csv")}


def draw(binaries: Path, size: int) -> Costs:
    """It is settled, and then all of its runners-up time out."""
    opened = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    with staged(binaries, sale(10, f'draw = "1h"\nwaitlist = {size}\nwaitlist_timeout = "100ms"', opened)) as stage:
        load(stage, f"--requests {size} --pipeline 8")
        settled = in_server(
            stage,
            lambda: admin(stage, "PUT /v1/sales/drop", {"starts_at": WINDOW["starts_at"]}),
            lambda status: status["draw"]["state"] == "settled" and not status["items"][0]["waiting"],
        )
        return {"draw": settled}


def edit(binaries: Path, items: int) -> Costs:
    with staged(binaries, sale(1)) as stage:
        def put(price: int) -> bytes:
            terms = {"items": [{"sku": f"s{n}", "stock": 1, "price": price} for n in range(items - 1)]}
            return request("PUT /v1/sales/drop", stage.admin_token, json.dumps(terms))

        return {"edit": in_server(stage, lambda: send_all(stage.admin_port, map(put, range(EDITS)), 200), bool)}


flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=100_000, help="the usual size")
options = flags.parse_args()
usual, large = (
    line(options.bin, options.shoppers * n) | draw(options.bin, options.shoppers * n) | edit(options.bin, 100 * n)
    for n in (1, 10)
)
for job, (seconds, kib) in usual.items():
    more_seconds, more_kib = large[job]
    print(f"{job}: {seconds:.3f} s and {kib >> 10} MiB; ten times the size, {more_seconds:.3f} s and {more_kib >> 10} MiB")
too_fast = [job for job in usual if any(b > 16 * a for a, b in zip(usual[job], large[job]))]
require(not too_fast, f"these grow faster than the job: {too_fast}")
