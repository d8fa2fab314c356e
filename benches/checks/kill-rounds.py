#!/usr/bin/env python3
"""Kills the server with SIGKILL in mid-sale, again and again, on one journal.

After each restart, every acknowledged purchase, payment and cancel must be there, and the rest
of the sale must sell exactly what is left.
"""

import asyncio
import contextlib
import json
import random
import subprocess
import time

from stage import Client, Json, Stage, parser, require, staged

CONNECTIONS = 64
STOCK = 1000


class Round:
    def __init__(self, stage: Stage, sale: str) -> None:
        self.stage, self.sale = stage, sale
        # For each acknowledged order: its shopper, and the states that it may now be in.
        self.promised: dict[str, tuple[str, set[str]]] = {}
        self.unanswered: set[str] = set()
        self.shoppers = 0

    def new_shopper(self) -> str:
        self.shoppers += 1
        return f"shopper-{self.shoppers}"

    async def buy(self, client: Client, user: str) -> Json:
        self.unanswered.add(user)
        _, reply = await client.ask(f"POST /v1/sales/{self.sale}/orders", self.stage.token(user))
        self.unanswered.remove(user)
        if "id" in reply:
            self.promised[reply["id"]] = (user, {"held"})
        return reply

    async def amend(self, admin: Client, order: str) -> None:
        payment = json.dumps({"payment_id": order})
        verb, state, body = random.choice([("pay", "paid", payment), ("cancel", "cancelled", "")])
        _, states = self.promised[order]
        states.add(state)
        status, _ = await admin.ask(f"POST /v1/orders/{order}/{verb}", self.stage.admin_token, body)
        if status == 200:
            states.remove("held")

    async def shop_until_killed(self, pause: float) -> None:
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            client = await Client.connect(self.stage.port)
            admin = await Client.connect(self.stage.admin_port)
            due = time.monotonic() + random.uniform(0, pause)
            while True:
                await asyncio.sleep(due - time.monotonic())
                due += pause
                reply = await self.buy(client, self.new_shopper())
                if "id" in reply and random.random() < 0.3:
                    await self.amend(admin, reply["id"])

    async def kill_in_mid_sale(self, rate: int) -> None:
        lanes = asyncio.gather(
            *(self.shop_until_killed(CONNECTIONS / rate) for _ in range(CONNECTIONS))
        )
        # Some rounds end early in the sale, some at its last units and some after them.
        last_shopper = random.randrange(STOCK // 10, STOCK * 3 // 2)
        while self.shoppers < last_shopper and not lanes.done():
            await asyncio.sleep(0.001)
        require(self.stage.process.poll() is None, "the server stopped by itself")
        self.stage.kill()
        await lanes

    async def sell_out(self) -> None:
        async def lane() -> None:
            client = await Client.connect(self.stage.port)
            while retries:
                await self.buy(client, retries.pop())
            while (await self.buy(client, self.new_shopper())).get("error") != "sold_out":
                pass
            client.writer.close()

        retries = list(self.unanswered)
        await asyncio.gather(*(lane() for _ in range(CONNECTIONS)))

    def check(self) -> None:
        export = self.stage.command("export", "--format", "jsonl", "--sale", self.sale)
        lines = subprocess.check_output(export).splitlines()
        orders = {order["id"]: order for order in map(json.loads, lines)}
        for order, (user, states) in self.promised.items():
            require(order in orders, f"the acknowledged order {order} is lost")
            found = orders[order]
            require(found["user"] == user and found["state"] in states, f"{found} is not {states}")
        require(orders.keys() == self.promised.keys(), "a retry did not find its order")
        sold = sum(order["state"] != "cancelled" for order in orders.values())
        require(sold == STOCK, f"{self.sale} sold {sold} of {STOCK}")


async def check(stage: Stage, rounds: int, rate: int) -> None:
    before_kills = in_flight = 0
    played = [Round(stage, f"round-{number}") for number in range(rounds)]
    for one in played:
        await stage.create_sale(one.sale, STOCK)
        await one.kill_in_mid_sale(rate)
        before_kills += len(one.promised)
        in_flight += len(one.unanswered)
        stage.start()
        await one.sell_out()
        one.check()
    played[0].check()
    subprocess.run(stage.command("audit"), check=True, stdout=subprocess.DEVNULL)
    print(f"{rounds} kills, with {in_flight} purchases unanswered at them")
    print(f"{before_kills} orders acknowledged before a kill: none lost")
    print(f"each of {rounds} sales sold exactly its {STOCK} units, and the audit passed")


flags = parser(__doc__)
flags.add_argument("--rounds", type=int, default=50)
flags.add_argument("--rate", type=int, default=4000, help="purchases planned each second")
options = flags.parse_args()
with staged(options.bin) as running:
    asyncio.run(check(running, options.rounds, options.rate))
