#!/usr/bin/env python3
"""Compares the server's CPU for a refusal with and without the refusal log, which may add 3%.

Two servers take short stampedes in turn, so that the machine's changing speed meets both alike.
"""

import statistics

from crowd import counts, load, sale
from stage import ON_CORE_0, Stage, parser, require, staged


def microseconds_a_refusal(stage: Stage, depth: int) -> float:
    requests: int = options.requests * (1 if depth == 1 else 4)
    before = stage.cpu_seconds()
    outcomes = counts(load(stage, f"--requests {requests} --pipeline {depth} --cores 1"))
    require(outcomes == {"sold_out": requests}, f"the replies were {outcomes}")
    return (stage.cpu_seconds() - before) * 1e6 / requests


flags = parser(__doc__)
flags.add_argument("--requests", type=int, default=50_000, help="in a round; four times that when pipelined")
flags.add_argument("--rounds", type=int, default=41)
options = flags.parse_args()
rises = []
with (
    staged(options.bin, f"workers = 1\nrefusal_log_bytes = 0\n{sale(0)}", launcher=ON_CORE_0) as bare,
    staged(options.bin, f"workers = 1\n{sale(0)}", launcher=ON_CORE_0) as logging,
):
    for depth in [1, 16]:
        rounds = [
            {stage: microseconds_a_refusal(stage, depth) for stage in [bare, logging][:: (-1) ** turn]}
            for turn in range(options.rounds)
        ]
        low, rise, high = statistics.quantiles(costs[logging] / costs[bare] - 1 for costs in rounds)
        cost = statistics.median(costs[bare] for costs in rounds)
        print(f"depth {depth}: {cost:.2f} µs without the log, {rise:+.1%} with (quartiles {low:+.1%}, {high:+.1%})")
        rises.append(rise)
    require(logging.metric("refusal_log_dropped_total") == 0, "the log dropped records")
require(max(rises) <= 0.03, "the log costs too much")
