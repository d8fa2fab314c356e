#!/usr/bin/env python3
"""Plays a year of weekly sales against one process, and then against three nodes. None is restarted.

Each week a crowd buys, a reload brings the next sale and a new secret, and the old sale is closed
and archived. The crowd's holds are short and run out, which is the cheapest way to settle them.
Other shoppers buy and pay at a steady rate throughout, and their waits are what is compared.
"""

import asyncio
import contextlib
import itertools
import json
import os
import secrets
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable

from crowd import ask_admin, counts, output, sale
from database import postgres
from stage import Client, Json, Stage, parser, require, staged

SHOPPERS_A_SECOND = 200
CALM_S = 5
SHORTEST_PHASE_S = 0.1
PATIENCE_S = 120
ALLOWED_GROWTH = 1.2
ALLOWED_DELAY_MS = 50


async def ask(port: int, line: str, token: str, body: str = "") -> tuple[int, Json]:
    client = await Client.connect(port)
    with contextlib.closing(client.writer):
        return await client.ask(line, token, body)


class Year:
    def __init__(self, nodes: list[Stage], settings: str) -> None:
        self.nodes, self.settings = nodes, settings
        self.week = 1
        """Whose sale the steady shoppers go to."""
        self.phase = "other"
        self.waits = defaultdict[str, list[float]](list)
        self.shopping: set[asyncio.Task[None]] = set()
        self.failures: list[str] = []
        self.door = asyncio.Lock()

    def configure(self, node: Stage, week: int) -> None:
        first = self.nodes[0]
        node.secret, node.admin_token = first.secret, first.admin_token
        terms = sale(2 * options.orders + 100_000).replace('"24h"', '"200ms"').replace("drop", f"week-{week}")
        node.config.write_text(
            f'listen = "127.0.0.1:0"\nadmin.listen = "127.0.0.1:0"\nadmin.token = "{node.admin_token}"\n'
            f'auth.secrets = ["{node.secret}", "{secrets.token_hex(16)}"]\n{self.settings}{terms}'
        )

    async def shop(self, number: int, planned: float) -> None:
        node, phase = self.nodes[number % len(self.nodes)], self.phase
        try:
            line = f"POST /v1/sales/week-{self.week}/orders"
            status, order = await ask(node.port, line, node.token(f"steady-{number}"))
            self.waits[phase].append((time.monotonic() - planned) * 1000)
            if status == 201:
                line = f"POST /v1/orders/{order['id']}/pay"
                status, order = await ask(node.admin_port, line, node.admin_token, '{"payment_id":"p"}')
            if status != 200:
                self.failures.append(f"{line} was answered {order}")
        except (OSError, asyncio.IncompleteReadError) as error:
            self.failures.append(f"{line} met {error!r}")

    async def keep_shopping(self) -> None:
        """Each purchase has a new connection, and is timed from its plan."""
        planned = time.monotonic()
        for number in itertools.count():
            await asyncio.sleep(planned - time.monotonic())
            if self.door.locked():
                async with self.door:
                    planned = time.monotonic()
            shopper = asyncio.create_task(self.shop(number, planned))
            self.shopping.add(shopper)
            shopper.add_done_callback(self.shopping.discard)
            planned += 1 / SHOPPERS_A_SECOND

    @contextlib.asynccontextmanager
    async def during(self, phase: str) -> AsyncIterator[None]:
        self.phase, until = phase, time.monotonic() + SHORTEST_PHASE_S
        yield
        await asyncio.sleep(until - time.monotonic())
        self.phase = "other"

    async def wait_for_sale(self, week: int, what: str, holds: Callable[[int, Json], bool]) -> None:
        give_up_at = time.monotonic() + PATIENCE_S
        for node in self.nodes:
            while not holds(*await ask(node.admin_port, f"GET /v1/sales/week-{week}", node.admin_token)):
                require(time.monotonic() < give_up_at, f"week {week}'s sale is never {what}")
                await asyncio.sleep(0.02)

    def rush(self, node: Stage, week: int) -> None:
        load = f"run --url http://127.0.0.1:{node.port} --sale week-{week} --requests {options.orders} --json"
        report = output(node, *load.split(), "--connections=64", "--pipeline=16", binary="doorbuster-loadgen")
        outcomes = counts(json.loads(report))
        require(outcomes.get("created") == options.orders, f"week {week}'s crowd got {outcomes}")

    async def play_week(self, week: int) -> None:
        node = self.nodes[week % len(self.nodes)]
        await asyncio.to_thread(self.rush, node, week)
        # The crowd's holds all run out now, and that is not the reload's doing.
        await self.wait_for_sale(week, "calm", lambda _, terms: int(terms["items"][0]["held"]) < SHOPPERS_A_SECOND)
        async with self.during("reload"):
            for each in self.nodes:
                self.configure(each, week + 1)
                await ask_admin(each, "POST /v1/reload")
            await self.wait_for_sale(week + 1, "created", lambda status, _: status == 200)
        self.week = week + 1
        await asyncio.gather(*self.shopping)
        await ask_admin(node, f"POST /v1/sales/week-{week}/close")
        await self.wait_for_sale(week, "settled", lambda _, terms: not terms["items"][0]["held"])
        if len(self.nodes) == 1 and (options.weeks - week) % options.backup_every == 0:
            with tempfile.TemporaryDirectory() as folder:
                async with self.during("backup"):
                    await asyncio.to_thread(output, node, "backup", folder)
                # Removing it on this thread would make the steady shoppers late.
                await asyncio.to_thread(shutil.rmtree, folder)
        async with self.during("archive"):
            give_up_at = time.monotonic() + PATIENCE_S
            while not (await ask_admin(node, f"POST /v1/sales/week-{week}/archive"))["moved"]:
                require(time.monotonic() < give_up_at, f"week {week}'s events are never moved")
                await asyncio.sleep(0.02)
            await self.wait_for_sale(week, "archived", lambda status, _: status == 410)
        require(not self.failures, f"{len(self.failures)} requests failed in week {week}: {self.failures[:3]}")

    def time_a_start(self) -> float:
        """Of a copy of the one process's files, or of one more node."""
        with staged(options.bin) as spare:
            spare.kill()
            shutil.rmtree(spare.folder / "data")
            if len(self.nodes) == 1:
                shutil.copytree(self.nodes[0].folder / "data/journal", spare.folder / "data/journal")
            self.configure(spare, self.week)
            # A start syncs the journal, and would otherwise pay for writing the copy.
            os.sync()
            began = time.monotonic()
            spare.start()
            return (time.monotonic() - began) * 1000

    async def measure(self) -> dict[str, float]:
        async with self.door:
            await asyncio.gather(*self.shopping)
            # Memory is given back, and old segments are removed, behind the reply.
            await asyncio.sleep(2)
            memory = {f"node {n}'s memory, MiB": node.resident_kib() / 1024 for n, node in enumerate(self.nodes)}
            return memory | {"the quickest start, ms": min(self.time_a_start() for _ in range(options.starts))}

    async def play(self) -> list[str]:
        """Returns the targets that were missed."""
        await self.wait_for_sale(1, "created", lambda status, _: status == 200)
        steady, began = asyncio.create_task(self.keep_shopping()), time.monotonic()
        async with self.during("undisturbed"):
            await asyncio.sleep(CALM_S)
        await self.play_week(1)
        first = await self.measure()
        for week in range(2, options.weeks + 1):
            await self.play_week(week)
        last = await self.measure()
        steady.cancel()
        require(not self.failures, f"requests failed: {self.failures[:3]}")
        paid, seconds = sum(map(len, self.waits.values())), time.monotonic() - began
        print(f"  {options.weeks} sales of {options.orders} orders, and {paid} paid ones, in {seconds:.0f} s: none failed")
        for name in first:
            print(f"  {name}: {first[name]:.1f} after the first week, {last[name]:.1f} after the last")
        misses = [name for name in first if last[name] > first[name] * ALLOWED_GROWTH]
        del self.waits["other"]
        p99s = {phase: statistics.quantiles(each, n=100, method="inclusive")[98] for phase, each in self.waits.items()}
        for phase, each in self.waits.items():
            print(f"  {phase}: {len(each)} purchases, p99 {p99s[phase]:.1f} ms, slowest {max(each):.0f} ms", flush=True)
        return misses + [f"p99 in {phase}" for phase, p99 in p99s.items() if p99 > p99s["undisturbed"] + ALLOWED_DELAY_MS]


def check(name: str, count: int, settings: str) -> list[str]:
    print(f"{name}:", flush=True)
    with contextlib.ExitStack() as stack:
        year = Year([stack.enter_context(staged(options.bin, settings)) for _ in range(count)], settings)
        for node in year.nodes:
            node.stop()
        for node in year.nodes:
            year.configure(node, 1)
            node.start()
        misses = asyncio.run(year.play())
    return [f"{name}: {miss}" for miss in misses]


flags = parser(__doc__)
flags.add_argument("--weeks", type=int, default=52)
flags.add_argument("--orders", type=int, default=100_000, help="in each week's rush")
flags.add_argument("--backup-every", type=int, default=13, metavar="WEEKS")
flags.add_argument("--starts", type=int, default=5, help="how many are timed, each time")
flags.add_argument("--only", choices=["process", "cluster"])
options = flags.parse_args()
missed = [] if options.only == "cluster" else check("one process", 1, "workers = 2\n")
if options.only != "process":
    with postgres() as url:
        missed += check("three nodes", 3, f'workers = 1\npin_workers = false\njournal.url = "{url}"\n')
require(not missed, "; ".join(missed))
