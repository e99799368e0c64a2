"""What a node has installed and, when a release is yet to be made, where its ref stands."""

from __future__ import annotations

import datetime
import pwd
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core import proc, versions
from .._core.layout import Layout
from . import store


@dataclass(frozen=True)
class ReleaseRequest:
    """What to look up: the `ref` of a `repo`, with `update` or if no release with this `key` has been made."""

    key: str = ""
    repo: str = ""
    ref: str = ""
    update: bool = False


@dataclass(frozen=True)
class Upstream:
    """The `commit` of a ref or an `error`. Neither, where only a fetch can tell."""

    commit: str = ""
    error: str = ""
    day: str = ""


@dataclass(frozen=True)
class ReleaseFacts:
    current: str = ""
    releases: dict[str, store.StoredRelease] = field(default_factory=dict)
    platform: str = ""
    upstream: Upstream | None = None


def read(layout: Layout, request: ReleaseRequest, env: dict[str, str]) -> ReleaseFacts:
    releases, upstream = store.survey(layout), None
    if request.repo and (request.update or all(record.key != request.key for record in releases.values())):
        upstream = replace(find_ref(request.repo, request.ref, env), day=today())
    return ReleaseFacts(store.links(layout)["current"], releases, store.this_platform(), upstream)


def today() -> str:
    return datetime.datetime.now(datetime.timezone.utc).date().isoformat()


def find_ref(repo: str, ref: str, env: dict[str, str]) -> Upstream:
    user = None
    if repo.startswith("/"):
        if not Path(repo).is_dir():
            return Upstream(error=f"{repo} is not a folder on the leader.")
        try:
            user = pwd.getpwuid(Path(repo).stat().st_uid).pw_name  # git trusts a checkout only for its owner
        except KeyError:
            return Upstream()
    elif not repo.startswith(("http://", "https://", "git://")):
        return Upstream()  # SSH needs the service account's own key
    asked = ["git", "ls-remote", "--", repo, ref, f"{ref}^{{}}"]
    done = proc.run(asked, check=False, timeout=30, env={**env, "GIT_TERMINAL_PROMPT": "0"}, user=user)
    if done.returncode == proc.NOT_FOUND:
        return Upstream()
    if done.returncode:
        return Upstream(error=f"git cannot read {repo}: {done.stderr.strip()[-300:]}")
    commits = {name: commit for commit, _, name in (line.partition("\t") for line in done.stdout.splitlines())}
    for name in (f"{ref}^{{}}", ref, f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in commits:
            return Upstream(commit=commits[name])
    return Upstream() if versions.is_commit(ref) else Upstream(error=f"{repo} has no tag or branch named {ref}.")
