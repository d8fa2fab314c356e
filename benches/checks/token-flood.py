#!/usr/bin/env python3
"""Buys with and without a flood of forged provider tokens, on one worker.

The server has one core, so the signature checks compete with the purchases. Under the flood, the
purchases must keep 70% of their rate, and at a steady pace a 99th percentile under 50 ms. With more
forgers than the queue holds, the rest must be told to come back.
"""

import asyncio
import contextlib
import json
import secrets
import tempfile
from collections import Counter
from pathlib import Path

from crowd import counts, sale, start_load
from stage import ON_CORE_0, Client, Stage, base64url, parser, require, staged

ISSUER = "https://login.shop.example/"
PACE = 5000


def key_set() -> str:
    """Nobody has the private key, and none is needed to forge."""
    modulus = (secrets.randbits(4096) | 1 << 4095 | 1).to_bytes(512, "big")
    return json.dumps({"keys": [{"kty": "RSA", "kid": "k", "n": base64url(modulus), "e": "AQAB"}]})


def forged_token() -> str:
    """Its signature is below the modulus, so it is refused only after the whole computation."""
    claims = json.dumps({"iss": ISSUER, "aud": "drops", "sub": "bot", "exp": 4_000_000_000})
    parts = [b'{"alg":"RS256","kid":"k"}', claims.encode(), b"\1" + secrets.token_bytes(511)]
    return ".".join(map(base64url, parts))


async def forge(stage: Stage, statuses: Counter[int]) -> None:
    client, token = await Client.connect(stage.port), forged_token()
    with contextlib.closing(client.writer):
        while True:
            status, _ = await client.ask("POST /v1/tokens", token)
            statuses[status] += 1
            # What is shed costs the server little, and sending it would starve the generator.
            if status == 503:
                await asyncio.sleep(1)


async def measure(stage: Stage, forgers: int, seconds: int) -> tuple[float, float, Counter[int]]:
    """Returns the purchases' top rate, their p99 in milliseconds when paced, and the forgers' fate."""
    statuses = Counter[int]()
    flood = [asyncio.create_task(forge(stage, statuses)) for _ in range(forgers)]
    flags = f"--cores 1 --duration {seconds}s"
    flat_out, paced = await start_load(stage, flags), await start_load(stage, f"{flags} --rate {PACE}")
    require(not any(task.done() for task in flood), "a forger's connection failed")
    for task in flood:
        task.cancel()
    await asyncio.gather(*flood, return_exceptions=True)
    require(set(counts(flat_out)) | set(counts(paced)) == {"created"}, "a purchase was refused")
    rate, p99 = flat_out["rate"], paced["latency_ms"]["p99"]
    print(f"{forgers} forgers {dict(statuses)}: {rate:.0f} purchases a second; at {PACE}, p99 {p99:.1f} ms")
    return rate, p99, statuses


flags = parser(__doc__)
flags.add_argument("--seconds", type=int, default=5)
flags.add_argument("--forgers", type=int, default=800)
options = flags.parse_args()
with tempfile.TemporaryDirectory() as folder:
    keys = Path(folder, "keys.json")
    keys.write_text(key_set())
    issuer = f'[auth.issuer]\nurl = "{ISSUER}"\naudience = "drops"\njwks = "{keys}"\n'
    results = []
    for count in (0, options.forgers):
        with staged(options.bin, f"workers = 1\n{sale(20_000_000)}{issuer}", launcher=ON_CORE_0) as running:
            results.append(asyncio.run(measure(running, count, options.seconds)))
calm_rate, (flooded_rate, flooded_p99, fates) = results[0][0], results[1]
print(f"the flood left {flooded_rate / calm_rate:.0%} of the rate (at least: 70%)")
require(set(fates) == {401, 503}, "the forgers were not both refused and shed")
require(flooded_rate >= 0.7 * calm_rate and flooded_p99 < 50, "the flood held purchases up")
