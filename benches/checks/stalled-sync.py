#!/usr/bin/env python3
"""Has strace hold one sync of the journal for 5 s while shoppers keep arriving.

New buyers must get a prompt 503, memory must stay flat, selling must resume by itself, and the
audit must pass. It needs strace, and the right to trace a process.
"""

import asyncio
import subprocess
import time
from pathlib import Path

from crowd import PURCHASE, counts, output, sale, start_load, wait_for_outcome
from stage import Client, Stage, parser, require, staged

# With max_delay out of the way, only the full queue can open the breaker.
TABLES = 'workers = 1\njournal = { queue_bytes = 32768, max_delay = "1m" }\n'
MOST_GROWTH_KIB = 32 << 10


def stall_one_sync(stage: Stage) -> subprocess.Popen[bytes]:
    threads = Path(f"/proc/{stage.process.pid}/task").iterdir()
    writer = next(thread for thread in threads if (thread / "comm").read_text() == "writer\n")
    fault = "-qq -o /dev/null -e trace=fdatasync -e inject=fdatasync:delay_enter=5s:when=1"
    return subprocess.Popen(["strace", "-p", writer.name, *fault.split()])


async def buy(stage: Stage, user: str) -> tuple[int, float]:
    started, shopper = time.monotonic(), await Client.connect(stage.port)
    status, _ = await shopper.ask(PURCHASE, stage.token(user))
    shopper.writer.close()
    return status, time.monotonic() - started


async def check(stage: Stage) -> None:
    flood = start_load(stage, "--rate 5000 --duration 9s --connections 900 --timeout 20s")
    await wait_for_outcome(stage, "created", flood)
    before_kib, tracer = stage.resident_kib(), stall_one_sync(stage)
    try:
        await wait_for_outcome(stage, "overloaded", flood)
        shed = [await buy(stage, f"shed-{number}") for number in range(100)]
        most_kib = before_kib
        while not flood.done():
            most_kib = max(most_kib, stage.resident_kib())
            await asyncio.sleep(0.05)
    finally:
        tracer.terminate()
        tracer.wait()
    report, slowest = await flood, max(seconds for _, seconds in shed)

    print(f"the crowd: {counts(report)}, the slowest reply in {report['latency_ms']['max']:.0f} ms")
    print(f"100 new buyers in the stall: {({status for status, _ in shed})}, within {slowest:.3f} s")
    print(f"resident KiB: {before_kib} before, {most_kib} at most")
    print(output(stage, "audit"), end="")
    require(report["latency_ms"]["max"] > 4500, "the sync was not stalled")
    require(all(status == 503 for status, _ in shed) and slowest < 1, "no prompt 503")
    require(most_kib - before_kib < MOST_GROWTH_KIB, "memory grew")
    require((await buy(stage, "afterwards"))[0] == 201, "selling did not resume")


with staged(parser(__doc__).parse_args().bin, TABLES + sale(100_000)) as running:
    asyncio.run(check(running))
