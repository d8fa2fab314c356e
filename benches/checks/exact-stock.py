#!/usr/bin/env python3
"""Sends 1,000,000 shoppers at 10,000 units on two workers, then kills the server.

Exactly the stock must be sold, the same orders must be there after a restart, and the audit must pass.
"""

import json

from crowd import counts, load, output, sale
from stage import parser, require, staged

flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=1_000_000)
options = flags.parse_args()
stock = options.shoppers // 100

with staged(options.bin, "workers = 2\n" + sale(stock)) as stage:
    report = load(stage, f"--requests {options.shoppers}")
    before = output(stage, "export", "--format", "jsonl")
    stage.kill()
    stage.start()
    after = output(stage, "export", "--format", "jsonl")
    latecomers = counts(load(stage, "--requests 1000"))
    winners = {json.loads(line)["user"] for line in after.splitlines()}

    print(f"{counts(report)} in {report['elapsed_seconds']:.1f} s")
    print(f"after kill -9: {len(after.splitlines())} orders of {len(winners)} shoppers")
    print(output(stage, "audit"), end="")
    expected = {"created": stock, "sold_out": options.shoppers - stock}
    require(counts(report) == expected, f"the replies should be {expected}")
    require(before == after and len(winners) == stock, "the orders changed in the restart")
    require("created" not in latecomers, "the restart refilled the sale")
