#!/usr/bin/env python3
"""Floods the rate limiter with 10,000,000 distinct shoppers, far past its capacity.

Memory must not grow, nobody under the limit may be refused, and a shopper who is over it must
still be refused 95% of the time.
"""

import asyncio

from crowd import PURCHASE, counts, load, sale, start_load, wait_for_outcome
from stage import Client, Stage, parser, require, staged

# Over an hour no key runs out, so the table is as full as it can be.
RULE = 'workers = 1\n[[rate_limit]]\nby = "user"\nrequests = 20\nper = "1h"\n'
# Connections' buffers come and go. Ten million keys would take 160 MB.
NOISE_KIB = 2048


async def check(stage: Stage, keys: int) -> None:
    load(stage, "--requests 20000 --pipeline 16 --bad-tokens 100%")
    before_kib, shopper = stage.resident_kib(), await Client.connect(stage.port)
    flood = start_load(stage, f"--requests {keys} --pipeline 16 --presign 0")
    await wait_for_outcome(stage, "sold_out", flood)
    offender, statuses = stage.token("offender"), []
    for _ in range(20):
        await shopper.ask(PURCHASE, offender)
    while not flood.done():
        statuses.append((await shopper.ask(PURCHASE, offender))[0])
        await asyncio.sleep(0.01)
    outcomes, after_kib = counts(await flood), stage.resident_kib()

    refused = statuses.count(429)
    print(f"the flood: {outcomes}")
    print(f"resident KiB: {before_kib} before, {after_kib} after")
    print(f"the shopper over the limit: refused {refused} times of {len(statuses)}")
    require(outcomes == {"sold_out": keys}, "a shopper under the limit was not served")
    require(after_kib - before_kib < NOISE_KIB, "memory grew")
    require(statuses and refused >= 0.95 * len(statuses), "the flood freed the offender")


flags = parser(__doc__)
flags.add_argument("--keys", type=int, default=10_000_000)
options = flags.parse_args()
with staged(options.bin, RULE + sale(0)) as running:
    asyncio.run(check(running, options.keys))
