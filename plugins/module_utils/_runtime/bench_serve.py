"""Drives `vllm bench serve` through some runs."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from .._core import codec, files, proc
from .._core.errors import SparkError
from .._schema.deployment import Setup
from . import bench_client
from .bench_runs import Kind, Run

_ORDER, _RESULTS = "order.json", "results.jsonl"


@dataclass(frozen=True)
class Outcome:
    """As `vllm bench serve` names them. Each list has one entry a request, and a failed one has no tokens."""

    duration: float
    output_lens: list[int]
    ttfts: list[float]
    itls: list[list[float]]
    spec_decode_num_drafts: int = 0
    spec_decode_draft_tokens: int = 0
    spec_decode_accepted_tokens: int = 0


def options(setup: Setup, run: Run) -> list[str]:
    host = f"[{setup.api_address}]" if ":" in setup.api_address else setup.api_address
    values = {
        "base-url": f"http://{host}:{setup.api_port}",
        "model": setup.names[0],
        "backend": "openai-chat" if run.chats else "openai",
        "endpoint": "/v1/chat/completions" if run.chats else "/v1/completions",
        "dataset-name": "custom",
        "max-concurrency": run.concurrency,
        "num-prompts": len(run.prompts),
        "ready-check-timeout-sec": 0,
    }
    return [*(f"--{name}={value}" for name, value in values.items()), "--save-detailed", "--disable-tqdm"]


def command(setup: Setup, runs: Sequence[Run], folder: Path) -> list[str]:
    """Leaves the order in `folder`. The command takes the key from OPENAI_API_KEY, and `outcomes` reads its work."""
    prompts = dict.fromkeys(prompt for run in runs for prompt in run.prompts)
    index = {prompt: number for number, prompt in enumerate(prompts)}
    steps = [
        {"options": options(setup, run), "prompts": [index[prompt] for prompt in run.prompts], "answer": run.answer}
        for run in runs
    ]
    files.write(folder / _ORDER, json.dumps({"prompts": codec.encode(list(index)), "runs": steps}), mode=0o600)
    files.remove(folder / _RESULTS)
    paths = (str(folder / name) for name in (_ORDER, _RESULTS))
    return [f"{setup.venv}/bin/python", "-c", inspect.getsource(bench_client), *paths]


def outcomes(folder: Path) -> list[Outcome]:
    return [codec.decode(Outcome, json.loads(line)) for line in files.read(folder / _RESULTS).splitlines()]


def measure(
    setup: Setup, key: str, runs: Sequence[Run], folder: Path, progress: Callable[[str], None]
) -> list[Outcome]:
    """One outcome a run."""
    env = {**setup.env, "OPENAI_API_KEY": key}
    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(proc.run, command(setup, runs, folder), check=False, env=env)
        while wait([client], timeout=1).not_done:
            run = runs[at := min(len(files.read(folder / _RESULTS).splitlines()), len(runs) - 1)]
            doing = "warming up" if run.kind is Kind.WARM_UP else f"measuring {run.name}"
            progress(f"{doing}, {run.concurrency} at once: run {at + 1} of {len(runs)}")
    done = client.result()
    print(done.stdout, done.stderr)
    if done.returncode:
        raise SparkError(f"vllm bench serve failed: {done.stderr.strip()[-600:] or f'exit status {done.returncode}'}")
    return outcomes(folder)
