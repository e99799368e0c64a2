"""The job that downloads, on the leader, what no node has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .._core import jobs
from .._core.errors import SparkError
from .._transfer import manifest, web
from .._transfer.assembly import assemble
from .._transfer.fetch import FetchError, fetch
from .._transfer.progress import Say
from . import hub
from .model import Model
from .reuse import FillOrder, FillResult

TIMEOUT = 30
# Longer than the five minutes over which the Hub limits requests.
PATIENCE = 600


def download(folder: Path, model: Model, env: Mapping[str, str], token: str, say: Say) -> int:
    """Make the folder whole. Returns the bytes downloaded."""
    if manifest.is_whole(folder):
        return 0
    with assemble(folder, model.files, say) as assembly:
        if model.origin and (missing := assembly.missing()):
            raise SparkError(
                f"{Path(model.origin, missing[0].name)} is unreadable or differs from the hash that it once had, and "
                "no node has a sound copy. Restore it, or `touch` it to accept it as it is, and run again."
            )
        url = model.url or hub.files_url(env, model.repo, model.commit)
        client = web.Client(env, token if model.repo else "", TIMEOUT, PATIENCE, optional=True)
        try:
            moved = fetch(assembly, [url], client, "downloading", say)
        except FetchError as error:
            advice = _advice(model, error.status, bool(client.token))
            raise SparkError(
                f"Downloading {model.id} failed. {error.message} {advice} What has arrived is kept for the next run."
            ) from error
        assembly.commit()
    return moved


def _advice(model: Model, status: int, has_token: bool) -> str:
    if not model.repo:
        return f"Put {model.files[0].name} in ~/models on the leader, or set model_sync_harmony_url to a mirror."
    if status in (402, 429):
        return hub.advice(status, has_token)
    if status in (401, 403):
        return "Check the token, which `hf auth whoami` on the leader renews, and any proxy."
    return "Check the network. If the revision was withdrawn, add -e model_sync_update=true."


def _download_all(job: jobs.Job, order: FillOrder) -> FillResult:
    moved = sum(
        download(job.layout.models / model.folder, model, order.env, job.secret, job.progress) for model in order.models
    )
    return FillResult(downloaded=moved, changed=True)


def main(argv: Sequence[str]) -> int:
    return jobs.work(argv, FillOrder, _download_all)
