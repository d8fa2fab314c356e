#!/usr/bin/env python3
"""Reconciles a provider's file of 1,000,000 rows against as many orders, beside the running server.

One notice in a thousand was lost. The command must find exactly those within 10 s, and none after `--apply`.
"""

import asyncio
import json
import subprocess
import time
from pathlib import Path

from crowd import counts, load, output, sale
from stage import Client, Json, Stage, parser, require, staged

LOST_EVERY, PIPELINE, LIMIT_SECONDS = 1000, 200, 10


def payment_id(order: str) -> str:
    return f"ch_{order[-24:]}"


async def pay(stage: Stage, orders: list[str]) -> None:
    admin = await Client.connect(stage.admin_port)
    for start in range(0, len(orders), PIPELINE):
        batch = orders[start : start + PIPELINE]
        bodies = [json.dumps({"payment_id": payment_id(order), "amount": 129_900}) for order in batch]
        for order, body in zip(batch, bodies):
            admin.send(f"POST /v1/orders/{order}/pay", stage.admin_token, body)
        for _ in batch:
            status, reply = await admin.receive()
            require(status == 200, f"a payment was answered {reply}")
    admin.writer.close()


def write_statement(path: Path, orders: list[str]) -> None:
    with path.open("w", newline="\r\n") as file:
        file.write("payment_id,Created (UTC),Amount,Amount Refunded,Currency,Fee,Status,order_id\n")
        # A provider's order is not the journal's.
        for order in sorted(orders, key=payment_id):
            file.write(f'{payment_id(order)},2027-01-15 02:00:09,"1,299.00",0.00,usd,37.97,Paid,{order}\n')


def reconcile(stage: Stage, *arguments: str) -> tuple[Json, int, float]:
    """The report, the exit status and the seconds taken."""
    started = time.monotonic()
    done = subprocess.run(stage.command("reconcile", "--json", *arguments), capture_output=True, text=True)
    seconds = time.monotonic() - started
    require(done.stdout, f"reconcile failed: {done.stderr}")
    return json.loads(done.stdout), done.returncode, seconds


def check(stage: Stage, rows: int) -> None:
    sold = counts(load(stage, f"--requests {rows} --pipeline 8"))
    require(sold == {"created": rows}, f"the purchases were answered {sold}")
    orders = [line.split(",", 1)[0] for line in output(stage, "export").splitlines()[1:]]
    lost = set(orders[::LOST_EVERY])
    asyncio.run(pay(stage, [order for order in orders if order not in lost]))
    statement = stage.folder / "payments.csv"
    write_statement(statement, orders)

    report, status, seconds = reconcile(stage, str(statement))
    size = statement.stat().st_size >> 20
    print(f"{rows} rows ({size} MiB) reconciled in {seconds:.2f} s (limit: {LIMIT_SECONDS})")
    found = {finding["order_id"] for finding in report.pop("unreported")}
    require(found == lost and status == 1, f"{len(found)} are unreported, and {len(lost)} were lost")
    require(not any(report.values()), f"there are other findings: {str(report)[:500]}")

    url = f"http://127.0.0.1:{stage.admin_port}"
    report, status, applying = reconcile(stage, str(statement), "--apply", "--url", url)
    print(f"{len(lost)} applied, and all read again, in {applying:.2f} s")
    require(status == 0, f"findings are left: {str(report)[:500]}")
    require(report["applied"]["accepted"] == len(lost), f"it applied {report['applied']}")
    require(seconds < LIMIT_SECONDS, "reconcile was slow")


flags = parser(__doc__)
flags.add_argument("--rows", type=int, default=1_000_000)
options = flags.parse_args()
tables = "workers = 2\n" + sale(options.rows, 'currency = "USD"') + "price = 129900\n"
with staged(options.bin, tables) as running:
    check(running, options.rows)
