#!/usr/bin/env python3
"""Compares the generator's closed-loop rate with wrk's, in five interleaved rounds.

Each has one thread on core 1 and 256 connections. The sale is sold out, so that both get the same
replies. The median ratio must be at least 0.9.
"""

import statistics
import subprocess
from pathlib import Path

from crowd import load, load_arguments, output, sale
from stage import ON_CORE_0, Stage, parser, require, staged

REPLAY = Path(__file__).with_name("replay.lua")
STOCK = 10_000
CONNECTIONS = 256
# Few, because LuaJIT loads strings this much alike in quadratic time. A refusal leaves nothing
# behind in the server, so it cannot tell that they come round again.
REPLAYED = 4096


def wrk_rate(stage: Stage, requests: Path, seconds: int, pipeline: int) -> float:
    wrk = f"taskset -c 1 wrk -t1 -c{CONNECTIONS} -d{seconds}s -s".split()
    command = [*wrk, str(REPLAY), f"http://127.0.0.1:{stage.port}", "--", str(requests), str(pipeline)]
    printed = subprocess.check_output(command, text=True, timeout=seconds + 27)
    return float(printed.split("Requests/sec:")[1].split()[0])


def check(stage: Stage, rounds: int, seconds: int, pipeline: int) -> None:
    shape, requests = f"--connections {CONNECTIONS} --cores 1 --pipeline {pipeline}", stage.folder / "requests"
    load(stage, f"{shape} --requests {2 * STOCK}")
    write = load_arguments(stage, f"{shape} --requests {REPLAYED} --write-requests")
    output(stage, *write, str(requests), binary="doorbuster-loadgen")
    ratios = []
    for number in range(1, rounds + 1):
        theirs = wrk_rate(stage, requests, seconds, pipeline)
        ours = load(stage, f"{shape} --duration {seconds}s")["rate"]
        ratios.append(ours / theirs)
        print(f"round {number}: wrk {theirs:.0f}/s, doorbuster-loadgen {ours:.0f}/s, ratio {ratios[-1]:.3f}")
    median = statistics.median(ratios)
    print(f"median ratio {median:.3f} (least: 0.9)")
    require(median >= 0.9, "the generator is slower than wrk")


flags = parser(__doc__)
flags.add_argument("--rounds", type=int, default=5)
flags.add_argument("--seconds", type=int, default=3, help="for each tool in each round")
flags.add_argument("--pipeline", type=int, default=1, help="requests in flight on each connection")
options = flags.parse_args()
with staged(options.bin, sale(STOCK), launcher=ON_CORE_0) as running:
    check(running, options.rounds, options.seconds, options.pipeline)
