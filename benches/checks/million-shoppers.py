#!/usr/bin/env python3
"""Rehearses 1,000,000 shoppers against 10,000 units, with crashes. It must pass within 2 minutes."""

import subprocess
import time

from crowd import sale
from stage import parser, require, staged

flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=1_000_000)
options = flags.parse_args()
with staged(options.bin, sale(options.shoppers // 100)) as stage:
    # A rehearsal starts its own server, and needs only the config.
    stage.stop()
    arguments = f"rehearse --shoppers {options.shoppers} --crash --timeout 2m".split()
    started = time.monotonic()
    rehearsal = subprocess.run(stage.command(*arguments, binary="doorbuster-loadgen"))
    seconds = time.monotonic() - started
print(f"{seconds:.0f} s (limit: 120)")
require(rehearsal.returncode == 0, "the rehearsal failed")
require(seconds < 120, "the rehearsal was slow")
