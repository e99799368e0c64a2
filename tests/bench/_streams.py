"""Runs on the leader, and asks one vLLM through the gateway and directly, in turn. Prints the times as JSON."""

import http.client
import json
import ssl
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STREAMS, TOKENS = 64, 32
FIRST_TOKEN_PAIRS, THROUGHPUT_PAIRS = 300, 12
HEADERS = {"Authorization": f"Bearer {Path('/etc/spark-vllm/api-key').read_text()}", "Content-Type": "application/json"}
TRUST = ssl.create_default_context(cadata=sys.stdin.read())
Connection = http.client.HTTPConnection


def connect(way: str) -> Connection:
    if way == "gateway":
        return http.client.HTTPSConnection("127.0.0.1", 8000, context=TRUST, timeout=600)
    return http.client.HTTPConnection("127.0.0.1", 28000, timeout=600)


def stream(connection: Connection, tokens: int) -> float:
    """Seconds to the first token."""
    body = {"model": "gpt2", "prompt": "Once", "max_tokens": tokens, "stream": True, "ignore_eos": True}
    began = time.perf_counter()
    connection.request("POST", "/v1/completions", json.dumps({**body, "temperature": 0}).encode(), HEADERS)
    answer = connection.getresponse()
    first, waited = answer.readline(), time.perf_counter() - began
    assert b'"finish_reason":"length"' in first + answer.read(), first
    return waited


def throughput(way: str) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(STREAMS) as pool:
        list(pool.map(lambda _: stream(connect(way), TOKENS), range(STREAMS)))
    return STREAMS * TOKENS / (time.perf_counter() - began)


def in_turn(measure: Callable[[str], float], pairs: int) -> list[dict[str, float]]:
    """Each way goes first in half of the pairs. One more pair warms up."""
    ways = ["gateway", "direct"]
    return [{way: measure(way) for way in ways[:: (-1) ** pair]} for pair in range(pairs + 1)][1:]


def main() -> None:
    kept = {way: connect(way) for way in ("gateway", "direct")}
    first = in_turn(lambda way: stream(kept[way], 1), FIRST_TOKEN_PAIRS)
    print(json.dumps({"first_token": first, "throughput": in_turn(throughput, THROUGHPUT_PAIRS)}))


if __name__ == "__main__":
    main()
