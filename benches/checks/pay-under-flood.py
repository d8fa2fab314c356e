#!/usr/bin/env python3
"""Pays for orders while the generator runs flat out, half of its tokens bad.

The purchase cap is a third of the rate of good tokens, as a first run measures it. Purchases must
be admitted within 5% of the cap, and `pay` must answer with a 99th percentile under 100 ms.
"""

import asyncio
import statistics
import time

from crowd import PURCHASE, counts, load, sale, start_load, wait_for_outcome
from stage import Client, Stage, parser, require, staged

FLOOD = "--bad-tokens 50% --cores 1"
PAYMENTS_A_SECOND = 100
# What the cap lets through at once, on top of its rate.
BURST_SECONDS = 0.1


async def check(stage: Stage, cap: int, seconds: int) -> None:
    shopper, orders = await Client.connect(stage.port), list[str]()
    while len(orders) < seconds * PAYMENTS_A_SECOND:
        status, order = await shopper.ask(PURCHASE, stage.token(f"payer-{len(orders)}"))
        require(status in (201, 503), f"a purchase was answered {order}")
        orders += [order["id"]] if status == 201 else []
    flood = start_load(stage, f"{FLOOD} --duration {seconds}s")
    await wait_for_outcome(stage, "unauthorized", flood)
    shop, waits_ms = await Client.connect(stage.admin_port), []
    while orders and not flood.done():
        line, started = f"POST /v1/orders/{orders.pop()}/pay", time.monotonic()
        status, reply = await shop.ask(line, stage.admin_token, '{"payment_id": "p"}')
        waits_ms.append((time.monotonic() - started) * 1000)
        require(status == 200, f"a payment was answered {reply}")
        await asyncio.sleep(1 / PAYMENTS_A_SECOND)
    report = await flood

    admitted = counts(report)["created"] / (report["elapsed_seconds"] + BURST_SECONDS)
    p99 = statistics.quantiles(waits_ms, n=100, method="inclusive")[98]
    print(f"{report['rate']:.0f} requests a second: {counts(report)}")
    print(f"admitted {admitted:.0f} purchases a second (cap: {cap})")
    print(f"{len(waits_ms)} payments: p99 {p99:.1f} ms (limit: 100), slowest {max(waits_ms):.1f} ms")
    require(abs(admitted / cap - 1) < 0.05, "purchases were not admitted at the cap")
    require(p99 < 100, "payments were slow")


flags = parser(__doc__)
flags.add_argument("--seconds", type=int, default=10)
options = flags.parse_args()
tables = "workers = 1\n" + sale(2_000_000)
with staged(options.bin, tables) as running:
    third = int(load(running, f"{FLOOD} --duration 2s")["rate"] / 2 / 3)
with staged(options.bin, f"max_purchase_rate = {third}\n{tables}") as running:
    asyncio.run(check(running, third, options.seconds))
