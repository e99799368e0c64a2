"""The leader's cache of wheels: each is fetched once, and checked against its hash."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .._core.digest import digest
from .._core.errors import SparkError
from .._transfer import web
from .._transfer.fetch import fetch_files
from .._transfer.manifest import Entry, Hasher
from .._transfer.progress import Meter, Say
from .._transfer.stream import UNKNOWN, Download, FetchError, Streams
from . import store
from .uv import File

# A mirror may say nothing until it has fetched the whole wheel itself.
TIMEOUT = 300
PATIENCE = 600


def sha256(path: Path) -> str:
    return Hasher(Entry(path.name, 0)).read(path).digest().removeprefix("sha256:")


def fetch_all(wanted: Sequence[File], cache: Path, say: Say) -> list[Path]:
    """Fetch what the cache lacks, and return the cached path of each file, in order."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = [cache / (file.sha256 or digest(file.url)) / file.name for file in wanted]
    missing = [
        _download(file, path)
        for path, file in dict(zip(paths, wanted, strict=True)).items()
        if not _is_sound(path, file)
    ]
    missing.sort(key=lambda download: -download.entry.size)
    left = sum(each.entry.lacking_in(each.part) for each in missing)
    store.need_room(cache, left, "download the wheels")
    streams = Streams(
        [""], web.Client(os.environ, "", TIMEOUT, PATIENCE), Meter(f"downloading {len(missing)} wheels", left, say)
    )
    try:
        fetch_files(missing, streams, _accept)
    except FetchError as error:
        hosts = ", ".join(sorted({urlsplit(each.address).hostname or "this machine" for each in missing}))
        fix = "Run again to resume, or put proxy or CA settings in spark_download_env."
        if error.corrupt:
            fix = "It was thrown away. Check the mirror or proxy."
        raise SparkError(f"Could not download the wheels from {hosts}. {error.message} {fix}") from error
    return paths


def _download(file: File, path: Path) -> Download:
    path.parent.mkdir(exist_ok=True)
    entry = Entry(file.name, file.size, file.sha256 and f"sha256:{file.sha256}")
    return Download(entry, file.url, path.with_suffix(".part"), file.size or UNKNOWN, _login(file.url))


def _accept(download: Download) -> None:
    download.part.replace(download.part.with_name(download.entry.name))


def _login(url: str) -> dict[str, str]:
    """Return the header with the login in a private index's address, for that host alone. uv leaves it out."""
    for index in map(urlsplit, f"{os.environ.get('UV_DEFAULT_INDEX', '')} {os.environ.get('UV_INDEX', '')}".split()):
        login, _, host = index.netloc.rpartition("@")
        if login and (index.scheme, host) == urlsplit(url)[:2]:
            pair = unquote(login if ":" in login else f"{login}:")
            return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    return {}


def _is_sound(path: Path, file: File) -> bool:
    if not file.sha256:
        return path.exists() and not file.url.startswith("file:")  # a local file may have been replaced
    return path.exists() and sha256(path) == file.sha256
