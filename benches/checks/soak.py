#!/usr/bin/env python3
"""Sells out, then refuses ever new shoppers for ten minutes, with rate limits on.

After the first tenth of the run, memory may grow by under 1 MiB. At the end the server must hold
the descriptors that it started with.
"""

import asyncio
import json
import subprocess
import time

from stage import Json, Stage, parser, require, staged

STOCK = 1000
RULES = """
[[rate_limit]]
by = "user"
requests = 20
per = "10s"

[[rate_limit]]
by = "ip"
requests = 1000000
per = "1s"
"""


def load(stage: Stage, *flags: str) -> subprocess.Popen[bytes]:
    target = ["--url", f"http://127.0.0.1:{stage.port}", "--sale", "drop", "--timeout", "30s"]
    command = stage.command("run", "--json", *target, *flags, binary="doorbuster-loadgen")
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def outcomes(run: subprocess.Popen[bytes]) -> Json:
    report = json.loads(run.communicate()[0])
    return {name: outcome["count"] for name, outcome in report["outcomes"].items()}


def check(stage: Stage, seconds: int, rate: int) -> None:
    asyncio.run(stage.create_sale("drop", STOCK))
    require(outcomes(load(stage, "--requests", str(STOCK))) == {"created": STOCK}, "no sell-out")
    time.sleep(2)
    descriptors_before, timed = stage.descriptors(), ["--duration", f"{seconds}s", "--rate"]
    runs = [
        load(stage, *timed, str(rate)),
        load(stage, *timed, str(rate // 20), "--new-connections", "--connections", "16"),
    ]
    resident = []
    for tenth in range(1, 11):
        time.sleep(seconds / 10)
        resident.append(stage.resident_kib())
        print(f"{seconds * tenth // 10:4} s: {resident[-1]} KiB, {stage.descriptors()} descriptors")
    kept_alive, churned = map(outcomes, runs)
    time.sleep(2)
    growth, descriptors_after = max(resident) - resident[0], stage.descriptors()
    print(f"new shoppers: {kept_alive} on kept connections, {churned} on one connection each")
    print(f"memory grew by {growth} KiB (limit: 1024)")
    print(f"descriptors: {descriptors_before} before, {descriptors_after} after")
    require(kept_alive.keys() == churned.keys() == {"sold_out"}, "not all were told sold_out")
    require(kept_alive["sold_out"] >= 0.9 * rate * seconds, "the load fell short of its rate")
    require(growth < 1024, "memory grew")
    require(descriptors_after <= descriptors_before, "descriptors leaked")


flags = parser(__doc__)
flags.add_argument("--seconds", type=int, default=600)
flags.add_argument("--rate", type=int, default=2000, help="new shoppers each second")
options = flags.parse_args()
with staged(options.bin, RULES) as running:
    check(running, options.seconds, options.rate)
