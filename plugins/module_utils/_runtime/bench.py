"""The job that measures the server on this node: with vLLM's own benchmark if it generates, else with its probe."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import jobs
from .._core.call import Result
from .._core.digest import digest
from .._core.errors import SparkError
from .._core.redact import secrets_in
from .._deploy import secrets
from .._deploy.store import Deployment
from .._host import gpu
from .._schema.deployment import Task, with_safer
from .._schema.prompts import PromptSet
from . import bench_agent, bench_flags, bench_requests, bench_rows, bench_runs, bench_serve
from .bench_rows import Row
from .bench_runs import MIX, Kind
from .probes.api import Api

_SLACK_TOKENS = 16  # for the special tokens, and a reranker's query
_OTHERS_SHARE = 0.05  # the watchdog's own requests stay below it
_WATCH_EVERY_S = 5


@dataclass(frozen=True)
class Load:
    """A long prompt is made of the `passages`."""

    name: str
    concurrency: list[int]
    input_tokens: int
    output_tokens: int
    sets: list[PromptSet] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Measured(Result):
    """`rows` has one for each concurrency. The lengths are those that the context allowed.

    `activity` has samples of this node's GPU meanwhile.
    """

    rows: list[Row]
    input_tokens: int
    output_tokens: int
    sets: list[Row] = field(default_factory=list)
    documents: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    waits: list[bench_agent.Wait] = field(default_factory=list)
    activity: list[gpu.Activity] = field(default_factory=list)


def measure(job: jobs.Job, load: Load) -> Measured:
    deployment, key = Deployment(job.layout, load.name), secrets.load(job.layout).key
    setup = deployment.active()
    words = with_safer(setup.arguments[1:], setup.safer_choices, deployment.slots().safer.get(setup.id, []))
    api = Api(setup, lambda: key)
    context = api.json("/v1/models")["data"][0]["max_model_len"]
    is_generating = setup.task is Task.GENERATE
    with _watching_gpu() as activity:
        measured = _generation(job, load, api, key, context) if is_generating else _requests(job, load, api, context)
    return replace(
        measured,
        activity=list(activity),
        arguments=bench_flags.public_arguments(words, [key, *secrets_in(setup.env)]),
        variables=bench_flags.public_variables(setup, [key]),
    )


@contextmanager
def _watching_gpu() -> Iterator[list[gpu.Activity]]:
    """Yield a list that a thread fills. It stays empty where there is no GPU."""
    samples, is_over = list[gpu.Activity](), threading.Event()

    def watch() -> None:
        with suppress(SparkError):
            while not is_over.wait(_WATCH_EVERY_S):
                samples.append(gpu.read_activity())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        is_over.set()


def _generation(job: jobs.Job, load: Load, api: Api, key: str, context: int) -> Measured:
    job.progress("fitting the prompts to the context")
    fitter = bench_runs.Fitter(api, context, load.output_tokens)
    runs = bench_runs.plan(fitter, load.sets, load.concurrency, load.passages, load.input_tokens)
    before = _tokens_made(api)
    with tempfile.TemporaryDirectory(dir=job.folder) as private:  # all can read the job's folder
        parts = list(zip(runs, bench_serve.measure(api.setup, key, runs, Path(private), job.progress), strict=True))

    def rows(kind: Kind) -> list[Row]:
        return [bench_rows.row(run.name, [(run, done)]) for run, done in parts if run.kind is kind]

    single = bench_rows.row(MIX, [(run, done) for run, done in parts if run.kind is Kind.SET])
    mixed = {row.concurrency: row for row in (single, *rows(Kind.MIX))}
    notes = []
    if not fitter.chats:
        notes.append("The model has no chat template, so it continued each prompt as plain text.")
    if cut := {prompt for run in runs for prompt in run.prompts if prompt.is_cut}:
        notes.append(f"The context of {context} tokens is too short for {len(cut)} of the prompts, so they were cut.")
    own = sum(sum(done.output_lens) for _, done in parts)
    after = _tokens_made(api)
    others = 0 if before is None or after is None else after - before - own
    is_sound = all(all(done.output_lens) for _, done in parts)
    if is_sound and others > _OTHERS_SHARE * own:
        notes.append(f"Other clients got {others:.0f} tokens meanwhile, so these figures are too low.")
    chosen = [mixed[level] for level in dict.fromkeys(load.concurrency)]
    shortest = min(load.input_tokens, fitter.room)
    waits = bench_agent.measure(api, fitter, load.passages, load.input_tokens, job.progress) if is_sound else []
    return Measured(chosen, shortest, fitter.answer, rows(Kind.SET), rows(Kind.DOCUMENT), notes, waits=waits)


def _tokens_made(api: Api) -> float | None:
    """None if the server does not say, as when the load has brought it down."""
    try:
        return api.metrics().get("generation_tokens_total")
    except SparkError:
        return None


def _requests(job: jobs.Job, load: Load, api: Api, context: int) -> Measured:
    hears = api.setup.task is Task.TRANSCRIBE
    answer = min(load.output_tokens, context // 2) if hears else 0
    prompt = 0 if hears else max(1, min(load.input_tokens, context - _SLACK_TOKENS))
    rows = []
    for concurrency in dict.fromkeys(load.concurrency):
        job.progress(f"measuring {concurrency} at once")
        rows.append(request_row(api, concurrency, prompt, answer))
    return Measured(rows, prompt, answer)


def request_row(api: Api, concurrency: int, prompt: int, answer: int) -> Row:
    done = bench_requests.run(api, concurrency, prompt, answer)
    median, p99 = bench_rows.median_and_p99_ms(done.times)
    return Row(
        concurrency=concurrency,
        failed=done.failed,
        ttft_median_ms=median,
        ttft_p99_ms=p99,
        stream_tokens_per_second=0,
        tokens_per_second=round(done.tokens / done.seconds, 1),
        requests_per_second=round(len(done.times) / done.seconds, 2),
        task=api.setup.task,
        workload=digest(api.setup.task.value, concurrency, prompt, answer)[:16],
    )


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, Load, measure)
