"""Asks the Hugging Face Hub what a model is, and finds where the Hub's own client keeps models and a token."""

from __future__ import annotations

import difflib
import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from string import Template
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit

from .._core import files
from .._transfer import web
from .._transfer.manifest import FileEntry, is_inside
from . import contents
from .model import LEADER, Machine, Model, ModelError, Source, folder_name

_TRIES = 4
_LONGEST_PAUSE = 30
_TOKEN_FIX = "give a token in model_sync_hf_token or HF_TOKEN, or run `hf auth login` on {}."
_STALE_FIX = "run `hf auth whoami` on {}, which renews a saved token, or give a new one in model_sync_hf_token."

# Ansible's shell reads none of these. They are read and never run, since they can do anything.
_SYSTEM_FILES = ("environment", "profile", "profile.d/*.sh", "bash.bashrc")
_OWN_FILES = (
    ".config/environment.d/*.conf",
    ".profile",
    ".bash_profile",
    ".bashrc",
    ".zshenv",
    ".zshrc",
    ".config/fish/config.fish",
)
_ASSIGNMENT = re.compile(r"^\s*(?:(?:export\s+)?(\w+)=|set\s+(?:-\w+\s+)+(\w+)\s+)(.+)", re.MULTILINE)


def endpoint(env: Mapping[str, str]) -> str:
    return env.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")


def find_token(given: str, env: Mapping[str, str], home: str) -> str:
    """Return the token of the settings, else that of the login user's `hf auth login`."""
    token = (given or env.get("HF_TOKEN") or saved_token(env, home)).strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ModelError(
            "model-token-invalid", "The Hugging Face token has spaces or other characters in it.", "Paste it again."
        )
    return token


def files_url(env: Mapping[str, str], repo: str, commit: str) -> str:
    return f"{endpoint(env)}/{repo}/resolve/{commit}"


def advice(status: int, has_token: bool, seconds: float = 300, machine: Machine = LEADER) -> str:
    """Return what to do about a limit of the Hub's. It counts requests over five minutes."""
    more = "" if has_token else f" An account has a higher limit: {_TOKEN_FIX.format(machine.name)}"
    if status == 429:
        return f"The Hub limits how often it is asked. Run again in {max(seconds, 1):.0f} s.{more}"
    return f"The Hub's download allowance is used up. Wait for it to be renewed, or raise it.{more}"


class Hub:
    def __init__(self, env: Mapping[str, str], token: str, token_is_given: bool, machine: Machine = LEADER) -> None:
        """Prepare the requests. A token that was only found is dropped if the Hub refuses it."""
        self._env, self._endpoint, self._machine = env, endpoint(env), machine
        self._token_fix, self._stale_fix = _TOKEN_FIX.format(machine.name), _STALE_FIX.format(machine.name)
        self._client = web.Client(env, token, timeout=15, patience=0, optional=not token_is_given)

    def resolve(self, source: Source) -> Model:
        api = f"{self._endpoint}/api/models"
        try:
            info = json.loads(self._get(f"{api}/{source.name}/revision/{quote(source.revision, safe='')}")[0])
            repo, commit = str(info["id"]), str(info["sha"])
            listing = self._tree(f"{api}/{repo}", commit, source.revision)
            base = files_url(self._env, repo, commit)
            described = contents.describe(
                source.name,
                listing,
                lambda name: self._get(f"{base}/{quote(name)}")[0],
                lambda name, size: self._get(f"{base}/{quote(name)}", size)[0],
            )
        except web.NETWORK_ERRORS as error:
            raise self._explain(source, error) from error
        except (ValueError, KeyError, TypeError) as error:
            raise self._unreachable(source, "its answer is not the Hub's") from error
        return Model(source.key, source.name, folder_name(repo, commit), repo=repo, commit=commit, **described)

    def _get(self, url: str, size: int | None = None) -> tuple[bytes, str]:
        """Return a body, or its first `size` bytes, and its Link header."""
        tries, headers = count(1), {"Range": f"bytes=0-{size - 1}"} if size else {}
        while True:
            try:
                with self._client.open(url, **headers) as response:
                    return response.read(size), response.headers.get("Link", "")
            except web.NETWORK_ERRORS as error:
                pause = web.pause_after(error, failures := next(tries))
                # A look cannot say that it waits, so a long wait is left to the owner.
                if web.is_final(error) or failures == _TRIES or pause > _LONGEST_PAUSE:
                    raise
                time.sleep(pause)

    def _tree(self, repo_url: str, commit: str, revision: str) -> dict[str, FileEntry]:
        """Return the commit's files.

        Some mirrors list a branch and not its commit. Should it have moved on, the files' hashes tell.
        """
        try:
            return self._listing(f"{repo_url}/tree/{commit}?recursive=true")
        except HTTPError as error:
            if error.code != 404:
                raise
        return self._listing(f"{repo_url}/tree/{quote(revision, safe='')}?recursive=true")

    def _listing(self, url: str) -> dict[str, FileEntry]:
        listing, query = {}, ""
        while True:
            body, links = self._get(url.partition("?")[0] + query if query else url)
            for item in json.loads(body):
                if item["type"] == "file" and is_inside(item["path"]):
                    listing[item["path"]] = _entry(item)
            following = re.search(r'<([^>]+)>;\s*rel="next"', links)
            if not following:
                return listing
            # A mirror may link to the Hub itself, so only the cursor is taken.
            query = f"?{urlsplit(following[1]).query}"

    def _explain(self, source: Source, error: Exception) -> ModelError:
        if not isinstance(error, HTTPError) or not (web.is_final(error) or error.code == 429):
            return self._unreachable(source, web.reason(error))
        code, page = error.headers.get("X-Error-Code", ""), f"{self._endpoint}/{source.name}"
        refused = f"{self._endpoint} refused to tell of {source.name}: {web.reason(error)}."
        if error.code in (402, 429):
            fix = advice(error.code, bool(self._client.token), web.pause_after(error, _TRIES), self._machine)
            return ModelError("hub-rate-limited" if error.code == 429 else "hub-refused", refused, fix)
        if code == "GatedRepo":
            return self._gated(source, page)
        if code == "RevisionNotFound":
            evidence = f"{source.name} has no revision {source.revision!r}."
            return ModelError("model-not-found", evidence, f"Name a branch, tag or commit from {page}.")
        if error.code == 401 and self._client.token and code != "RepoNotFound":
            evidence = f"The Hub refused the token for {source.name}: {web.reason(error)}."
            return ModelError("model-token-invalid", evidence, f"Make a new one, and {self._token_fix}")
        spelling = f"{self._suggestion(source.name)}Check the spelling at {page}."
        if error.code not in (401, 404):
            fix = f"{spelling} A mirror or proxy may not carry this model: see spark_download_env."
            return ModelError("hub-refused", refused, fix)
        private = self._stale_fix if self._client.has_dropped_token else self._token_fix
        return ModelError(
            "model-not-found",
            f"The Hub has no model {source.name}, or it is private.",
            f"{spelling} {self._machine.about_folders} For a private model, {private}",
        )

    def _gated(self, source: Source, page: str) -> ModelError:
        if self._client.has_dropped_token:
            evidence = f"{source.name} is gated, and the Hub refused the token that was found."
            return ModelError("model-token-invalid", evidence, f"To get at it, {self._stale_fix}")
        if self._client.token:
            evidence = f"{source.name} is gated, and the token that was used has no access to it."
            fix = f"Accept its terms at {page} with the token's account, and let the token read gated models."
            return ModelError("model-gated", evidence, fix)
        evidence = f"{source.name} is gated, and no Hugging Face token was found."
        return ModelError("model-gated", evidence, f"Accept its terms at {page}, then {self._token_fix}")

    def _suggestion(self, name: str) -> str:
        """Return a sentence with the nearest of the publisher's models, and of any publisher's of this name."""
        publisher, _, model = name.rpartition("/")
        known: dict[str, str] = {}
        for query in (
            f"search={quote(model)}&limit=20",
            *([f"author={quote(publisher)}&limit=1000"] if publisher else []),
        ):
            url = f"{self._endpoint}/api/models?{query}&sort=downloads"
            # A mirror may have no search.
            with suppress(*web.NETWORK_ERRORS, ValueError, KeyError, TypeError), self._client.open(url) as response:
                known |= {str(item["id"]).lower(): str(item["id"]) for item in json.load(response)}
        near = [known[key] for key in difflib.get_close_matches(name.lower(), known, 1, 0.7) if known[key] != name]
        return f"Did you mean {near[0]}? " if near else ""

    def _unreachable(self, source: Source, reason: str) -> ModelError:
        return ModelError(
            "hub-unreachable",
            f"{self._endpoint} could not be asked about {source.name}: {reason}.",
            f"Check {self._machine.name}'s network and try again. A proxy, SSL_CERT_FILE or a mirror's HF_ENDPOINT "
            f"goes in spark_download_env. With no network, set spark_model to a folder on {self._machine.name}.",
        )


def _entry(item: Mapping[str, Any]) -> FileEntry:
    if lfs := item.get("lfs"):
        return FileEntry(item["path"], int(lfs["size"]), f"sha256:{lfs['oid']}")
    return FileEntry(item["path"], int(item["size"]), f"git:{item['oid']}")


def _assignments(home: str) -> Iterator[tuple[str, str]]:
    for folder, patterns in ((Path("/etc"), _SYSTEM_FILES), (Path(home), _OWN_FILES)):
        for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
            for name, fish_name, value in _ASSIGNMENT.findall(files.read(path)):
                with suppress(ValueError, IndexError):
                    yield name or fish_name, shlex.split(value, comments=True)[0].rstrip(";")


def _variables(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Return the variables that name folders in the owner's shell, under those of the settings."""
    found = {"HOME": home, "USER": Path(home).name}
    for name, value in _assignments(home):
        found[name] = Template(re.sub(r"^~(?=/)", "$HOME", value)).safe_substitute(found)
    return {**{name: value for name, value in found.items() if value.startswith("/") and "$" not in value}, **env}


def _homes(variables: Mapping[str, str], home: str) -> list[Path]:
    """Return the HF_HOME in use, and then the usual one, which may hold what was fetched before a move."""
    cache = variables.get("XDG_CACHE_HOME") or f"{home}/.cache"
    return [Path(variables.get("HF_HOME") or f"{cache}/huggingface"), Path(home, ".cache/huggingface")]


def client_caches(env: Mapping[str, str], home: str) -> list[Path]:
    variables = _variables(env, home)
    moved = [Path(variables[name]) for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") if variables.get(name)]
    return list(dict.fromkeys([*moved, *(folder / "hub" for folder in _homes(variables, home))]))


def saved_token(env: Mapping[str, str], home: str) -> str:
    variables = _variables(env, home)
    return files.read(variables.get("HF_TOKEN_PATH") or _homes(variables, home)[0] / "token")
