#!/usr/bin/env python3
"""Compares the server's CPU for each request of a stampede, with and without rate limits.

The rules that `doorbuster init` writes must add under 10%. The IP rule exempts nobody here.
"""

import statistics

from crowd import counts, load, sale
from stage import parser, require, staged

RULES = """rate_limit = [
  { by = "user", requests = 20, per = "10s" },
  { by = "user", requests = 60, per = "1m" },
  { by = "ip", requests = 1_000_000_000, per = "10s" },
]
"""


def microseconds_a_request(rules: str, shoppers: int) -> float:
    with staged(options.bin, f"workers = 1\n{rules}{sale(shoppers // 100)}") as stage:
        before = stage.cpu_seconds()
        outcomes = counts(load(stage, f"--requests {shoppers} --cores 1"))
        require(outcomes.keys() == {"created", "sold_out"}, f"the replies were {outcomes}")
        return (stage.cpu_seconds() - before) * 1e6 / shoppers


flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=1_000_000)
flags.add_argument("--rounds", type=int, default=5)
options = flags.parse_args()
pairs = [
    (microseconds_a_request("", options.shoppers), microseconds_a_request(RULES, options.shoppers))
    for _ in range(options.rounds)
]
for bare, limited in pairs:
    print(f"CPU µs a request: {bare:.2f} without limits, {limited:.2f} with")
rise = statistics.median(limited / bare for bare, limited in pairs) - 1
print(f"median rise: {rise:.1%} (limit: 10%)")
require(rise < 0.1, "the limits cost too much")
