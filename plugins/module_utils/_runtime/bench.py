"""The job that measures the server on this node, and tells its flags without their secrets."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from .._core import command_line, jobs
from .._core.call import Result
from .._core.errors import SparkError
from .._core.safe_text import MASK, is_secret_name, redact, secrets_in
from .._deploy import secrets
from .._deploy.store import Deployment
from .._host import gpu
from .._schema.deployment import Setup, Task, with_safer
from .._schema.tuning import PromptSet
from . import bench_rows, bench_runs
from .bench_client import Fitter
from .bench_rows import Row, request_row
from .bench_runs import MIX, RunKind
from .probes.api import Api

_SLACK_TOKENS = 16  # for the special tokens, and a reranker's query
_OTHERS_SHARE = 0.05  # the watchdog's own requests stay below it
_WATCH_EVERY_S = 5

_JSON_TEXT = re.compile(r'("([\w-]+)"\s*:\s*)"(?:[^"\\]|\\.)*"')
_CUT_SHORT = ("api-key", "hf-token")  # vLLM takes the start of a flag for the whole


@dataclass(frozen=True)
class BenchLoad:
    """What to measure. A long prompt is made of the `passages`."""

    name: str
    concurrency: list[int]
    input_tokens: int
    output_tokens: int
    sets: list[PromptSet] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BenchFigures(Result):
    """The figures, with one of `rows` for each concurrency. The lengths are those that the context allowed.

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
    waits: list[bench_runs.Wait] = field(default_factory=list)
    activity: list[gpu.Activity] = field(default_factory=list)


def measure(job: jobs.Job, load: BenchLoad) -> BenchFigures:
    deployment, key = Deployment(job.layout, load.name), secrets.load(job.layout).key
    setup = deployment.active()
    words = with_safer(setup.arguments[1:], setup.safer_choices, deployment.slots().safer.get(setup.id, []))
    api = Api(setup, lambda: key)
    context = api.json("/v1/models")["data"][0]["max_model_len"]
    is_generating = setup.task is Task.GENERATE
    with _watching_gpu() as activity:
        measured = _generation(job, load, api, context) if is_generating else _requests(job, load, api, context)
    return replace(
        measured,
        activity=list(activity),
        arguments=public_arguments(words, [key, *secrets_in(setup.env)]),
        variables=public_variables(setup, [key]),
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


def _generation(job: jobs.Job, load: BenchLoad, api: Api, context: int) -> BenchFigures:
    job.progress("fitting the prompts to the context")
    fitter = Fitter(api, context, load.output_tokens)
    runs = bench_runs.plan(fitter, load.sets, load.concurrency, load.passages, load.input_tokens)
    before = _tokens_made(api)
    results = []
    for number, run in enumerate(runs, 1):
        doing = "warming up" if run.kind is RunKind.WARM_UP else f"measuring {run.name}"
        job.progress(f"{doing}, {run.concurrency} at once: run {number} of {len(runs)}")
        results.append(bench_runs.measure(api, run))

    def rows(kind: RunKind) -> list[Row]:
        return [bench_rows.row(one.run.name, [one]) for one in results if one.run.kind is kind]

    single = bench_rows.row(MIX, [one for one in results if one.run.kind is RunKind.SET])
    mixed = {row.concurrency: row for row in (single, *rows(RunKind.MIX))}
    notes = []
    if not fitter.chats:
        notes.append("The model has no chat template, so it continued each prompt as plain text.")
    if cut := {prompt for run in runs for prompt in run.prompts if prompt.is_cut}:
        notes.append(f"The context of {context} tokens is too short for {len(cut)} of the prompts, so they were cut.")
    made = [sample.output_tokens for one in results for sample in one.samples]
    own, is_sound = sum(made), all(made)
    after = _tokens_made(api)
    others = 0 if before is None or after is None else after - before - own
    if is_sound and others > _OTHERS_SHARE * own:
        notes.append(f"Other clients got {others:.0f} tokens meanwhile, so these figures are too low.")
    chosen = [mixed[level] for level in dict.fromkeys(load.concurrency)]
    shortest = min(load.input_tokens, fitter.room)
    waits = bench_runs.measure_waits(api, fitter, load.passages, load.input_tokens, job.progress) if is_sound else []
    return BenchFigures(chosen, shortest, fitter.answer, rows(RunKind.SET), rows(RunKind.DOCUMENT), notes, waits=waits)


def _tokens_made(api: Api) -> float | None:
    """Return the server's count of tokens, or None if it does not say, as when the load has brought it down."""
    try:
        return api.metrics().get("generation_tokens_total")
    except SparkError:
        return None


def _requests(job: jobs.Job, load: BenchLoad, api: Api, context: int) -> BenchFigures:
    hears = api.setup.task is Task.TRANSCRIBE
    answer = min(load.output_tokens, context // 2) if hears else 0
    prompt = 0 if hears else max(1, min(load.input_tokens, context - _SLACK_TOKENS))
    rows = []
    for concurrency in dict.fromkeys(load.concurrency):
        job.progress(f"measuring {concurrency} at once")
        rows.append(request_row(api, concurrency, prompt, answer))
    return BenchFigures(rows, prompt, answer)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, BenchLoad, measure)


def _is_secret(flag: str) -> bool:
    name = flag.lstrip("-").rpartition(".")[2].replace("_", "-")
    return is_secret_name(name) or any(full.startswith(name) for full in _CUT_SHORT)


def _masked(value: str, secrets: Sequence[str]) -> str:
    value = _JSON_TEXT.sub(lambda pair: f'{pair[1]}"{MASK}"' if is_secret_name(pair[2]) else pair[0], value)
    return redact(value, secrets)


def public_arguments(words: Iterable[str], secrets: Sequence[str]) -> list[str]:
    """Return the words with the values of secret flags, and whatever else looks secret, masked."""
    leading, groups = command_line.split(words)
    shown = [_masked(word, secrets) for word in leading]
    for group in groups:
        flag, equals, _ = group[0].partition("=")
        if _is_secret(flag):
            shown += [f"{flag}={MASK}" if equals else flag, *[MASK] * len(group[1:])]
        else:
            shown += [_masked(word, secrets) for word in group]
    return shown


def public_variables(setup: Setup, secrets: Sequence[str]) -> dict[str, str]:
    """Return vLLM's own variables, masked, and without those that differ from node to node."""
    known = [*secrets, *secrets_in(setup.env)]
    names = sorted(name for name in setup.env if name.startswith("VLLM_") and name not in setup.own_variables)
    return {name: MASK if is_secret_name(name) else _masked(setup.env[name], known) for name in names}
