"""The job that measures the server on this node: with vLLM's own benchmark if it generates, else with its probe."""

from __future__ import annotations

import inspect
import json
import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .._core import jobs, proc
from .._core.call import Result
from .._core.errors import SparkError
from .._deploy import secrets
from .._deploy.store import Deployment
from .._schema.deployment import Setup, Task
from . import bench_client, bench_requests
from .probes.api import Api

_REQUESTS_A_STREAM = 3
_SLACK_TOKENS = 16  # random tokens can come back longer from a round trip through text


@dataclass(frozen=True)
class Load:
    name: str
    concurrency: list[int]
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Row:
    """A model that does not generate has its whole answer's time as `ttft`, and its input's tokens a second."""

    concurrency: int
    failed: int
    ttft_median_ms: float
    ttft_p99_ms: float
    stream_tokens_per_second: float
    tokens_per_second: float
    requests_per_second: float = 0
    task: Task = Task.GENERATE


@dataclass(frozen=True)
class Measured(Result):
    """The lengths are those that the context allowed."""

    rows: list[Row]
    input_tokens: int
    output_tokens: int


def _measure(job: jobs.Job, load: Load) -> Measured:
    setup, key = Deployment(job.layout, load.name).active(), secrets.load(job.layout).key
    api = Api(setup, lambda: key)
    context = api.json("/v1/models")["data"][0]["max_model_len"]
    answer = min(load.output_tokens, context // 2) if setup.task in (Task.GENERATE, Task.TRANSCRIBE) else 0
    prompt = 0 if setup.task is Task.TRANSCRIBE else max(1, min(load.input_tokens, context - answer - _SLACK_TOKENS))
    rows = []
    for concurrency in load.concurrency:
        job.progress(f"measuring {concurrency} at once")
        if setup.task is Task.GENERATE:
            rows.append(_row(job, setup, concurrency, prompt, answer))
        else:
            rows.append(request_row(api, concurrency, prompt, answer))
    return Measured(rows, prompt, answer)


def request_row(api: Api, concurrency: int, prompt: int, answer: int) -> Row:
    done = bench_requests.run(api, concurrency, prompt, answer)
    times = sorted(done.times) or [0]
    return Row(
        concurrency=concurrency,
        failed=done.failed,
        ttft_median_ms=round(1000 * statistics.median(times), 1),
        ttft_p99_ms=round(1000 * times[math.ceil(0.99 * len(times)) - 1], 1),
        stream_tokens_per_second=0,
        tokens_per_second=round(done.tokens / done.seconds, 1),
        requests_per_second=round(len(done.times) / done.seconds, 2),
        task=api.setup.task,
    )


def command(setup: Setup, concurrency: int, prompt: int, answer: int, result: str) -> list[str]:
    host = f"[{setup.api_address}]" if ":" in setup.api_address else setup.api_address
    options = {
        "base-url": f"http://{host}:{setup.api_port}",
        "model": setup.names[0],  # /tokenize is asked by this name, whatever --served-model-name says
        "tokenizer": setup.arguments[0],
        "dataset-name": "random",
        "random-input-len": prompt,
        "random-output-len": answer,
        "max-concurrency": concurrency,
        "num-prompts": concurrency * _REQUESTS_A_STREAM,
        "num-warmups": concurrency,  # a batch of a new size can wait for a compile
        "seed": int(time.time()),  # prompts that the prefix cache has not seen
        "result-filename": result,
    }
    remote_code = [word for word in setup.arguments if word == "--trust-remote-code"]
    words = (f"--{name}={value}" for name, value in options.items())
    return [
        f"{setup.venv}/bin/python",
        "-c",
        inspect.getsource(bench_client),
        "bench",
        "serve",
        *words,
        "--ignore-eos",
        "--save-result",
        "--disable-tqdm",
        *remote_code,
    ]


def _row(job: jobs.Job, setup: Setup, concurrency: int, prompt: int, answer: int) -> Row:
    path = job.folder / f"{concurrency}.json"
    env = {**setup.env, "OPENAI_API_KEY": secrets.load(job.layout).key}
    done = proc.run(command(setup, concurrency, prompt, answer, str(path)), check=False, env=env)
    print(done.stdout, done.stderr)
    if done.returncode or not path.exists():
        raise SparkError(f"vllm bench serve failed: {done.stderr.strip()[-600:]}")
    result = json.loads(path.read_bytes())
    return Row(
        concurrency=concurrency,
        failed=concurrency * _REQUESTS_A_STREAM - result["completed"],
        ttft_median_ms=round(result["median_ttft_ms"], 1),
        ttft_p99_ms=round(result["p99_ttft_ms"], 1),
        stream_tokens_per_second=round(1000 / result["median_tpot_ms"], 1) if result["median_tpot_ms"] else 0,
        tokens_per_second=round(result["output_throughput"], 1),
        requests_per_second=round(result["request_throughput"], 2),
    )


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Load, _measure)
