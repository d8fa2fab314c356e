#!/usr/bin/env python3
"""Sends 1,000,000 purchases for 10,000 units through deploy/nginx.conf and its Unix socket.

They come on 2,000 connections, while 64 more poll the status with a new query string each time.
Every purchase must be answered with no 502, and about one poll a second at most may reach the server.
"""

import json
import re
import signal
import subprocess
import time
from pathlib import Path

from beside import beside, wait_for
from crowd import sale
from database import free_port
from stage import ON_CORE_0, Json, Stage, fetch, parser, require, staged

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
POLL = Path(__file__).with_name("poll.lua")
STOCK = 10_000


def write_nginx_config(folder: Path, port: int) -> Path:
    """The shipped config, with its port on loopback, and its files and socket in `folder`."""
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f" {kind}_temp_path {folder}/temporary;" for kind in kinds)
    edits = {
        r"/run/(doorbuster/)?|/var/(log|lib)/nginx/": f"{folder}/",
        r"listen 80 ": f"listen 127.0.0.1:{port} ",
        r"(?m)^http \{": "http {" + temporary,
    }
    text = SHIPPED.read_text()
    for pattern, replacement in edits.items():
        text, found = re.subn(pattern, replacement, text)
        require(found, f"{SHIPPED} has no {pattern}")
    require(f"server unix:{folder}/http.sock " in text, f"{SHIPPED} names another upstream")
    config = folder / "nginx.conf"
    config.write_text(text)
    return config


def replies(stage: Stage, outcome: str) -> int:
    count = stage.metric(f'requests_total{{outcome="{outcome}"}}')
    assert count is not None, f"the server does not count {outcome}"
    return int(count)


def buy(stage: Stage, front: str, shoppers: int) -> Json:
    """Returns the generator's report, even of a run that failed."""
    flags = f"--no-preflight --requests {shoppers} --connections 2000 --timeout 30s --json"
    arguments = ["run", "--url", front, "--sale", "drop", *flags.split()]
    command = stage.command(*arguments, binary="doorbuster-loadgen")
    printed = subprocess.run(command, stdout=subprocess.PIPE).stdout
    require(printed, "the generator made no report")
    report: Json = json.loads(printed)
    return report


def check(stage: Stage, shoppers: int) -> None:
    # Under root, nginx works as another user.
    stage.folder.chmod(0o755)
    port = free_port()
    front, config = f"http://127.0.0.1:{port}", write_nginx_config(stage.folder, port)
    # SIGQUIT makes nginx write out the rest of its log.
    with beside(["nginx", "-c", str(config), "-e", "stderr", "-g", "daemon off;"], signal.SIGQUIT) as nginx:
        wait_for("nginx answers", lambda: fetch(f"{front}/healthz"), nginx)
        reads_before, started = replies(stage, "ok"), time.monotonic()
        with beside(["wrk", "-t1", "-c64", "-d10m", "-s", str(POLL), front]):
            report = buy(stage, front, shoppers)
        seconds = int(time.monotonic() - started) + 1
        reached = replies(stage, "ok") - reads_before

    answered, sold = report["answered"], replies(stage, "created")
    log = (stage.folder / "doorbuster.log").read_text()
    polls = log.count(' GET "/v1/sales/drop" 200 ')
    # The config turns a 502 into a 503, and may hide one behind a retry, so count what nginx met.
    bad_gateways = len(re.findall(r'upstream="[^"]*50[24]', log))
    failures = len(re.findall(r'" 5\d\d ', log))
    print(f"{answered} of {shoppers} purchases answered, {report['rate']:.0f} a second, {sold} sold")
    print(f"502 or 504 from the server: {bad_gateways}; 5xx to clients: {failures} (expected: 0 and 0)")
    print(f"{reached} of {polls} polls reached the server in {seconds} s (limit: {seconds + 1})")
    require(answered == shoppers, "a purchase was not answered")
    require(sold == min(shoppers, STOCK), f"it should have sold {min(shoppers, STOCK)}")
    require(bad_gateways == failures == 0, "requests failed")
    require(polls > 10 * reached and reached <= seconds + 1, "the polls did not stay in the cache")


flags = parser(__doc__)
flags.add_argument("--shoppers", type=int, default=1_000_000)
options = flags.parse_args()
with staged(options.bin, sale(STOCK), unix=True, launcher=ON_CORE_0) as running:
    check(running, options.shoppers)
