#!/usr/bin/env python3
"""Freezes the server for 1 s of a 10 s open-loop run.

A tenth of the requests are planned during the freeze and wait from 0 to 1 s, so a generator that
hides nothing reads p99 as 0.9 s. It must read from 850 to 1,000 ms.
"""

import asyncio
import signal

from crowd import sale, start_load
from stage import ON_CORE_0, Stage, parser, require, staged


async def check(stage: Stage, rate: int) -> None:
    run = start_load(stage, f"--rate {rate} --duration 10s --cores 1")
    await asyncio.sleep(4)
    stage.process.send_signal(signal.SIGSTOP)
    await asyncio.sleep(1)
    stage.process.send_signal(signal.SIGCONT)
    p99 = (await run)["latency_ms"]["p99"]
    print(f"p99 {p99} ms (expected: 850 to 1000)")
    require(850 <= p99 <= 1000, "the generator misreads the freeze")


flags = parser(__doc__)
flags.add_argument("--rate", type=int, default=5000, help="purchases planned each second")
options = flags.parse_args()
with staged(options.bin, sale(10_000), launcher=ON_CORE_0) as running:
    asyncio.run(check(running, options.rate))
