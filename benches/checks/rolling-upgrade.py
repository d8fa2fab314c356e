#!/usr/bin/env python3
"""Upgrades three nodes of an older build one at a time, in mid-sale, and then takes them back.

Shoppers buy throughout, some cancel, and each winner asks again at once at another node. The sale
is kept near sold out, so that followers refuse and units return. No acknowledged order may be
lost, and no winner may be refused.
"""

import asyncio
import contextlib
import itertools
import json
import random
import subprocess
import time
from collections import Counter
from pathlib import Path

from database import postgres
from stage import Client, Json, Stage, parser, require, staged

NODES = 3
LANES = 24
STOCK = 2000
CANCELS_PER_REFUSAL = 0.1
PATIENCE_S = 30


class Cluster:
    def __init__(self, nodes: list[Stage]) -> None:
        self.nodes = nodes
        self.shoppers = itertools.count()
        self.orders: dict[str, str] = {}
        """Each acknowledged order's shopper."""
        self.held: list[str] = []
        self.cancelled: set[str] = set()
        self.outcomes = Counter[str]()
        self.is_open = True

    async def ask(self, line: str, user: str) -> tuple[int, Json]:
        """Tries any node until one answers, as a client behind a balancer does."""
        give_up_at = time.monotonic() + PATIENCE_S
        while True:
            require(time.monotonic() < give_up_at, f"no node answered {line}")
            node = random.choice(self.nodes)
            with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
                client = await Client.connect(node.port)
                with contextlib.closing(client.writer):
                    status, reply = await client.ask(line, node.token(user))
                if status != 503:
                    return status, reply
            await asyncio.sleep(0.02)

    async def keep_buying(self) -> None:
        while self.is_open:
            user, line = f"shopper-{next(self.shoppers)}", "POST /v1/sales/drop/orders"
            _, reply = await self.ask(line, user)
            self.outcomes[reply.get("error", "won")] += 1
            if "id" in reply:
                self.orders[reply["id"]] = user
                _, again = await self.ask(line, user)
                require(again.get("id") == reply["id"], f"{user} won, and was then told {again}")
                self.held.append(reply["id"])
            else:
                require(reply["error"] == "sold_out", f"{user} was told {reply}")
                await self.maybe_cancel()

    async def maybe_cancel(self) -> None:
        if self.held and random.random() < CANCELS_PER_REFUSAL:
            order = self.held.pop(random.randrange(len(self.held)))
            status, reply = await self.ask(f"POST /v1/orders/{order}/cancel", self.orders[order])
            require(status == 200, f"the acknowledged order {order} is lost: {reply}")
            self.cancelled.add(order)

    async def role_of(self, node: Stage) -> str:
        client = await Client.connect(node.port)
        with contextlib.closing(client.writer):
            return str((await client.ask("GET /healthz"))[1].get("role"))

    async def settle(self) -> Stage:
        """Waits until every node is well and more has been sold, and gives the leader."""
        give_up_at, enough = time.monotonic() + PATIENCE_S, len(self.orders) + 100
        while True:
            roles = [await self.role_of(node) for node in self.nodes]
            if sorted(roles) == ["follower"] * (NODES - 1) + ["leader"] and len(self.orders) > enough:
                return self.nodes[roles.index("leader")]
            require(time.monotonic() < give_up_at, f"the cluster does not settle: {roles}")
            await asyncio.sleep(0.1)

    async def replace_all(self, binaries: Path, leader_first: bool) -> None:
        while left := [node for node in self.nodes if node.binaries != binaries]:
            leader = await self.settle()
            node = min(left, key=lambda node: (node is leader) != leader_first)
            node.process.terminate()
            await asyncio.to_thread(node.process.communicate)
            require(node.process.returncode == 0, f"a node failed:\n{node.log.read_text()}")
            node.binaries = binaries
            await asyncio.to_thread(node.start)
        await self.settle()

    async def change_builds(self, older: Path, newer: Path) -> None:
        for leader_first in (False, True):
            await self.replace_all(newer, leader_first)
            await self.replace_all(older, leader_first)
        await self.replace_all(newer, leader_first=False)
        self.is_open = False

    def check_journal(self) -> None:
        node = self.nodes[0]
        lines = subprocess.check_output(node.command("export", "--format", "jsonl")).splitlines()
        stored = {order["id"]: order for order in map(json.loads, lines)}
        require(stored.keys() == self.orders.keys(), "the journal and the shoppers disagree")
        for order, user in self.orders.items():
            state = "cancelled" if order in self.cancelled else "held"
            found = stored[order]
            require((found["user"], found["state"]) == (user, state), f"{found} is not {state}")
        require(len(stored) - len(self.cancelled) <= STOCK, "it oversold")
        subprocess.run(node.command("audit"), check=True, stdout=subprocess.DEVNULL)


async def check(nodes: list[Stage], older: Path, newer: Path) -> None:
    await nodes[0].create_sale("drop", STOCK)
    cluster = Cluster(nodes)
    lanes = [cluster.keep_buying() for _ in range(LANES)]
    await asyncio.gather(cluster.change_builds(older, newer), *lanes)
    cluster.check_journal()
    print(f"{NODES} nodes upgraded three times and taken back twice, the leader first or last")
    print(f"{len(cluster.orders)} orders and {len(cluster.cancelled)} cancels: none lost")
    print(f"{cluster.outcomes['sold_out']} refusals, none of a winner, and the audit passed")


flags = parser(__doc__)
flags.add_argument("--older", type=Path, required=True, help="holds the older `doorbuster`")
options = flags.parse_args()
require(options.older.resolve() != options.bin.resolve(), "the two builds are the same")
with postgres() as url, contextlib.ExitStack() as stack:
    tables = f'workers = 1\npin_workers = false\njournal.url = "{url}"\n'
    stages = [stack.enter_context(staged(options.older, tables)) for _ in range(NODES)]
    for stage in stages[1:]:
        # The nodes must share their secrets.
        stage.kill()
        stage.config.write_text(stages[0].config.read_text())
        stage.secret = stages[0].secret
        stage.start()
    asyncio.run(check(stages, options.older, options.bin))
