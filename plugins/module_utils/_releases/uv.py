"""uv, which resolves package sets and installs them, and the small venv that holds it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from .._core import proc
from .._core.errors import SparkError
from .._core.layout import PYTHON, Layout
from . import console

REQUIREMENT = "uv==0.13.15\n"
# Owners know pip's names, and the same variables must reach the pip that fetches uv.
_FROM_PIP = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_INDEX",
    "PIP_CERT": "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE": "SSL_CERT_FILE",
}
_RESOLVE_FIX = (
    "If two bounds conflict, settle it in vllm_build_overrides or vllm_build_exclude. "
    "If the index did not answer, put proxy or CA settings in spark_download_env."
)


@dataclass(frozen=True)
class File:
    url: str
    sha256: str = ""
    size: int = 0

    @property
    def name(self) -> str:
        return Path(unquote(urlsplit(self.url).path)).name


@dataclass(frozen=True)
class Package:
    """A resolved package. `wheels` suit the platform, best first. With none, pip can build one from `source`."""

    name: str
    version: str
    wheels: tuple[File, ...] = ()
    source: str = ""


def environment(given: Mapping[str, str]) -> dict[str, str]:
    """Return the download settings, under uv's names as well as pip's."""
    translated = {theirs: given[ours] for ours, theirs in _FROM_PIP.items() if ours in given}
    # pip takes the best version of all indexes, and uv only those of the first that has the name.
    merging = {"UV_INDEX_STRATEGY": "unsafe-best-match"} if "PIP_EXTRA_INDEX_URL" in given else {}
    return {**translated, **merging, **given}


@dataclass(frozen=True)
class Uv:
    """The program. `work` holds its cache and input files. `target` has options that resolve for another platform."""

    program: Path
    work: Path
    target: tuple[str, ...] = ("--python", PYTHON)

    def run(self, doing: str, arguments: Sequence[str | Path], **options: Any) -> None:
        common = ("--no-config", "--no-python-downloads", "--system-certs", "--cache-dir", self.work / "uv")
        env = {"UV_HTTP_TIMEOUT": os.environ.get("UV_HTTP_TIMEOUT", "300"), **options.pop("env", {})}
        console.run(doing, [self.program, *common, *arguments], env=env, **options)

    def resolve(self, what: str, options: Sequence[str] = (), **lists: Sequence[str]) -> dict[str, Package]:
        """Return the packages that `requirements` need, under any `constraints`, `overrides` and `excludes`."""
        output = self.work / "pylock.toml"
        self._compile(what, output, "", options, lists)
        return {entry["name"]: _package(entry, self.work) for entry in read_toml(output).get("packages", ())}

    def nearest(self, what: str, preferred: Sequence[str], options: Sequence[str], **lists: Sequence[str]) -> list[str]:
        """Return pins for what `resolve` finds, which leave the `preferred` ones only where they must."""
        output = self.work / "pins.txt"
        self._compile(what, output, "\n".join(preferred), [*options, "--no-annotate"], lists)
        return [line for line in output.read_text(encoding="utf-8").splitlines() if "==" in line and "@" not in line]

    def _compile(
        self, what: str, output: Path, seed: str, options: Sequence[str], lists: Mapping[str, Sequence[str]]
    ) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        output.unlink(missing_ok=True)  # uv prefers whatever its output file holds already
        if seed:
            output.write_text(seed, encoding="utf-8")
        arguments: list[str | Path] = ["pip", "compile", "--quiet", "--no-header", "--output-file", output]
        for kind, lines in lists.items():
            path = self.work / f"{kind}.txt"
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            if lines:
                arguments += [path] if kind == "requirements" else [f"--{kind}", path]
        self.run(f"resolve {what}", [*arguments, *self.target, *options], fix=_RESOLVE_FIX, cwd=self.work)

    def install(self, venv: Path, listing: Path, wheels: Path, afresh: bool = False) -> None:
        """Make a venv hold exactly a hashed list of the wheels in a folder, with no network."""
        if not (venv / "bin/python").exists():
            self.run(f"create {venv}", ["venv", "--quiet", "--clear", "--python", PYTHON, venv])
        sources: list[str | Path] = ["--offline", "--no-index", "--find-links", wheels, "--require-hashes"]
        python = ["--python", str(venv / "bin/python"), *(["--reinstall"] if afresh else [])]
        self.run(f"install into {venv}", ["pip", "sync", "--link-mode", "hardlink", *python, *sources, listing])


def read_toml(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib

        return tomllib.loads(path.read_text(encoding="utf-8"))
    raise SparkError("The leader's Python is older than 3.11. DGX OS 7 has 3.12.")


def _package(entry: Mapping[str, Any], base: Path) -> Package:
    def file(item: Mapping[str, Any]) -> File:
        url = item.get("url") or (base / item["path"]).resolve().as_uri()
        return File(url, item.get("hashes", {}).get("sha256", ""), item.get("size", 0))

    listed = [*entry.get("wheels", ()), *(entry[kind] for kind in ("archive", "sdist", "directory") if kind in entry)]
    found = [file(item) for item in listed]
    wheels = sorted((each for each in found if each.name.endswith(".whl")), key=lambda each: "-none-any" in each.name)
    source = ""
    if vcs := entry.get("vcs"):
        source = f"git+{vcs['url']}@{vcs['commit-id']}"
        source += f"#subdirectory={vcs['subdirectory']}" if vcs.get("subdirectory") else ""
    elif not wheels:
        source = found[0].url + (f"#sha256={found[0].sha256}" if found[0].sha256 else "")
    return Package(entry["name"], entry.get("version", ""), tuple(wheels), source)


def ensure_venv(layout: Layout, name: str, requirements: str) -> Path:
    """Return a venv that holds these requirements, made once for each text and Python."""
    digest = hashlib.sha256(f"{sys.version_info[:2]}{requirements}".encode()).hexdigest()[:12]
    venv = layout.cache / "tools" / f"{name}-{digest}"
    venv.parent.mkdir(parents=True, exist_ok=True)
    with (venv.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "whole").exists():
            for old in venv.parent.glob(f"{name}-{'?' * len(digest)}"):
                shutil.rmtree(old)
            _make_venv(venv, name, requirements)
            (venv / "whole").touch()
    return venv


def _make_venv(venv: Path, name: str, requirements: str) -> None:
    proc.run([PYTHON, "-m", "venv", venv])
    listing = venv / "requirements.txt"
    listing.write_text(requirements, encoding="utf-8")
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-compile"]
    done = proc.run([*pip, "--disable-pip-version-check", "--requirement", listing], check=False)
    if done.returncode:
        raise SparkError(
            f"pip could not install {name}: {done.stderr.strip()[-1000:]}\n"
            "The leader needs a way to the package index. Put proxy or CA settings in spark_download_env."
        )
