#!/usr/bin/env python3
"""Sends 1,000,000 shoppers at 10,000 units on two workers, then kills the server.

Exactly the stock must be sold, the same orders must be there after a restart, and the audit must pass.
With --tls the shoppers come as browsers do, and the server is also killed while it sells. The stock is
then 100,000, so that the selling lasts long enough to be interrupted.
"""

import asyncio
import json
import signal
import subprocess

from crowd import PURCHASE, ask_admin, counts, load, load_arguments, output, sale
from stage import Client, Json, Stage, parser, require, staged

BROWSERS = "--headers browser --token-bytes 450"


def orders(stage: Stage) -> list[Json]:
    return [json.loads(line) for line in output(stage, "export", "--format", "jsonl").splitlines()]


async def buy_until_killed(stage: Stage, sold: int, crowd: subprocess.Popen[str]) -> set[str]:
    """Kills the server once `sold` units have gone. Returns the ids of the orders bought here.

    The generator only counts its orders, so these are the ones that can be looked for by name.
    """
    bought: set[str] = set()
    shopper, created = await Client.connect(stage.tls_port, stage.trust), 0
    while created < sold:
        require(crowd.poll() is None, "the generator ended before the kill")
        await asyncio.sleep(0.005)
        created = (await ask_admin(stage, "GET /v1/stats"))["outcomes"]["created"]
        # The generator signs its tokens first, and the stock must wait for it.
        if created:
            status, reply = await shopper.ask(PURCHASE, stage.token(f"witness-{len(bought)}"))
            require(status == 201, f"a purchase before the kill was answered {reply}")
            bought.add(reply["id"])
    stage.kill()
    shopper.writer.transport.abort()
    return bought


def sell_and_crash(stage: Stage, shoppers: int, stock: int) -> tuple[int, int]:
    """Returns how many shoppers were answered before the kill, and how many orders outlived it."""
    arguments = load_arguments(stage, f"--requests {shoppers} {BROWSERS}")
    command = stage.command(*arguments, binary="doorbuster-loadgen")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as crowd:
        try:
            witnessed = asyncio.run(buy_until_killed(stage, stock // 4, crowd))
        finally:
            crowd.send_signal(signal.SIGINT)
        printed, complaint = crowd.communicate()
    require(printed, f"run failed: {complaint}")
    report = json.loads(printed)
    stage.start()
    kept = {order["id"] for order in orders(stage)}
    told = counts(report).get("created", 0) + len(witnessed)

    print(f"kill -9 with {told} orders acknowledged: {len(kept)} of {stock} in the journal")
    require(len(kept) < stock, "the kill came after the selling; raise --shoppers")
    require(list(counts(report)) == ["created"], f"the replies before the kill were {counts(report)}")
    require(len(kept) >= told and witnessed <= kept, "an acknowledged order was lost")
    require(len(kept) <= told + report["connections"], "there are orders that nobody asked for")
    return told, len(kept)


flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=1_000_000)
flags.add_argument("--tls", action="store_true", help="over TLS, with a kill in mid-sale")
options = flags.parse_args()
stock = options.shoppers // (10 if options.tls else 100)

with staged(options.bin, "workers = 2\n" + sale(stock), options.tls) as stage:
    answered, sold = sell_and_crash(stage, options.shoppers, stock) if options.tls else (0, 0)
    shoppers, left = options.shoppers - answered, stock - sold
    report = load(stage, f"--requests {shoppers} {BROWSERS if options.tls else ''}")
    before = orders(stage)
    stage.kill()
    stage.start()
    after = orders(stage)
    latecomers = counts(load(stage, "--requests 1000"))
    winners = {order["user"] for order in after}

    print(f"{counts(report)} in {report['elapsed_seconds']:.1f} s")
    print(f"after kill -9: {len(after)} orders of {len(winners)} shoppers")
    print(output(stage, "audit"), end="")
    expected = {"created": left, "sold_out": shoppers - left}
    require(counts(report) == expected, f"the replies should be {expected}")
    require(before == after and len(winners) == stock, "the orders changed in the restart")
    require("created" not in latecomers, "the restart refilled the sale")
