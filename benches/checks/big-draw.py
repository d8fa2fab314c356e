#!/usr/bin/env python3
"""Settles a draw of 1,000,000 entries while two shoppers keep asking.

It must be durable within 2 s, no reply may take half a second, and `verify-draw` must agree.
"""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

from crowd import PURCHASE, ask_admin, counts, load, output, sale
from stage import Client, Stage, parser, require, staged


async def keep_asking(stage: Stage, line: str, user: str, waits: list[float]) -> None:
    shopper, token = await Client.connect(stage.port), stage.token(user)
    while True:
        started = time.monotonic()
        await shopper.ask(line, token)
        waits.append(time.monotonic() - started)
        await asyncio.sleep(0.005)


async def check(stage: Stage, entries: int) -> None:
    await (await Client.connect(stage.port)).ask(PURCHASE, stage.token("entrant"))
    entered = counts(load(stage, f"--requests {entries - 1} --pipeline 8"))
    require(entered == {"waiting": entries - 1}, f"the entries were answered {entered}")
    # Moving the opening back ends the window now.
    edit, started = json.dumps({"starts_at": "2020-01-01T00:00:00Z"}), time.monotonic()
    await ask_admin(stage, "PUT /v1/sales/drop", edit)
    waits: list[float] = []
    requests = [(PURCHASE, "latecomer"), ("GET /v1/sales/drop/orders", "entrant")]
    askers = [asyncio.create_task(keep_asking(stage, *request, waits)) for request in requests]
    while (await ask_admin(stage, "GET /v1/sales/drop"))["draw"]["state"] != "settled":
        await asyncio.sleep(0.01)
    seconds = time.monotonic() - started
    await asyncio.sleep(0.5)
    require(not any(asker.done() for asker in askers), "a shopper's connection failed")

    print(f"{entries} entries settled in {seconds:.2f} s (limit: 2)")
    print(f"{len(waits)} replies meanwhile and just after, the slowest in {max(waits):.3f} s")
    record = stage.config.with_name("draw.json")
    record.write_text(output(stage, "export-draw", "--sale", "drop"))
    print(output(stage, "verify-draw", str(record)).splitlines()[0])
    require(seconds < 2, "the draw was slow")
    require(max(waits) < 0.5, "the server stopped answering")


flags = parser(__doc__)
flags.add_argument("--entries", type=int, default=1_000_000)
options = flags.parse_args()
stock, opened = options.entries // 100, (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
tables = "workers = 2\n" + sale(stock, f'draw = "1h"\nwaitlist = {stock}', opened)
with staged(options.bin, tables) as running:
    asyncio.run(check(running, options.entries))
