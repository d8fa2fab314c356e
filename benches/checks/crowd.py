"""The load generator and the offline commands, aimed at a stage's sale `drop`."""

import asyncio
import json
import subprocess

from stage import WINDOW, Client, Json, Stage, require

PURCHASE = "POST /v1/sales/drop/orders"


def sale(stock: int, options: str = "", starts_at: str = WINDOW["starts_at"]) -> str:
    return (
        f'[[sale]]\nid = "drop"\nstarts_at = "{starts_at}"\nends_at = "{WINDOW["ends_at"]}"\n'
        f'hold = "24h"\n{options}\n[[sale.item]]\nsku = "shoe"\nstock = {stock}\n'
    )


def output(stage: Stage, *arguments: str, binary: str = "doorbuster") -> str:
    done = subprocess.run(stage.command(*arguments, binary=binary), capture_output=True, text=True)
    require(done.returncode == 0, f"{arguments[0]} failed: {done.stderr}")
    return done.stdout


def load_arguments(stage: Stage, flags: str) -> list[str]:
    """Each request is a new shopper, over TLS if the stage has it."""
    server = ["--url", f"http://127.0.0.1:{stage.port}"]
    if stage.trust:
        server = ["--url", f"https://127.0.0.1:{stage.tls_port}", "--ca-cert", str(stage.certificate)]
    return ["run", *server, "--sale", "drop", "--json", *flags.split()]


def load(stage: Stage, flags: str) -> Json:
    """Returns the generator's report."""
    printed = output(stage, *load_arguments(stage, flags), binary="doorbuster-loadgen")
    report: Json = json.loads(printed)
    return report


def start_load(stage: Stage, flags: str) -> asyncio.Task[Json]:
    return asyncio.create_task(asyncio.to_thread(load, stage, flags))


def counts(report: Json) -> dict[str, int]:
    return {name: outcome["count"] for name, outcome in report["outcomes"].items()}


async def ask_admin(stage: Stage, line: str, body: str = "") -> Json:
    admin = await Client.connect(stage.admin_port)
    status, reply = await admin.ask(line, stage.admin_token, body)
    admin.writer.close()
    require(status == 200, f"{line} was answered {reply}")
    return reply


async def wait_for_outcome(stage: Stage, outcome: str, running: asyncio.Task[Json]) -> None:
    """The generator signs its tokens first, so its load starts some time after it does."""
    while not (await ask_admin(stage, "GET /v1/stats"))["outcomes"][outcome]:
        if running.done():
            require(False, f"no reply was {outcome}: {counts(running.result())}")
        await asyncio.sleep(0.02)
