"""On loopback, before a back end that costs next to nothing: the gateway's own delay, processor time and memory."""

import asyncio
import sys
import time
from contextlib import ExitStack
from statistics import median

from lab import crowd
from lab.crowd import STREAMS, TOKENS_A_SECOND, Client
from lab.gateway import SUITES, LocalGateway
from lab.targets import Targets

PAIRS, SECONDS = 300, 10
SIZES = {"1 kB": 1000, "1 MB": 1_000_000}


async def added_ms(gateway: Client, direct: Client, body: bytes) -> float:
    """Each way goes first in half of the pairs."""
    pairs = [{way: (await way.ask(body))[0] for way in [gateway, direct][:: (-1) ** pair]} for pair in range(PAIRS)]
    return 1000 * median(pair[gateway] - pair[direct] for pair in pairs)


async def cores(gateway: LocalGateway, client: Client, body: bytes) -> float:
    tokens, began, used = SECONDS * TOKENS_A_SECOND, time.monotonic(), gateway.processor_seconds()
    streams = await asyncio.gather(*(client.ask(body, tokens) for _ in range(STREAMS)))
    assert {came for _, came in streams} == {tokens}
    return (gateway.processor_seconds() - used) / (time.monotonic() - began)


def main() -> int:
    targets = Targets()
    for scheme in ("HTTP", "HTTPS"):
        with ExitStack() as stack:
            gateway = LocalGateway(SUITES[-1], stack)
            client, direct = crowd.start(gateway, has_tls=scheme == "HTTPS")
            for name, size in SIZES.items():
                added = asyncio.run(added_ms(client, direct, body := crowd.body(size)))
                targets.hold(f"{scheme}, {name}: it adds {added:.1f} ms to the first token", "under 5 ms", added < 5)
                used = asyncio.run(cores(gateway, client, body))
                said = f"{scheme}, {name}: {STREAMS} streams of {TOKENS_A_SECOND} tokens a second take {used:.2f} cores"
                targets.hold(said, "under 0.5", used < 0.5)
        with ExitStack() as stack:
            seen = crowd.siege(LocalGateway(SUITES[-1], stack), has_tls=scheme == "HTTPS", strangers=5000, uploads=100)
        said = f"{scheme}, 5000 strangers: {seen.streams} streams and {seen.uploads} uploads of 31 MiB ended whole"
        targets.hold(said, "64 and 100", (seen.streams, seen.uploads) == (STREAMS, 100))
        said = f"  {seen.failed_requests} of {seen.requests} new requests failed, and the slowest took"
        is_met = seen.slowest_request_s < 1 and not seen.failed_requests
        targets.hold(f"{said} {seen.slowest_request_s:.2f} s", "none, and under 1 s", is_met)
        targets.hold(f"  it took at most {seen.megabytes:.0f} MB", "under 512 MB", seen.megabytes < 512)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
