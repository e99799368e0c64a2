"""Build the tarball for Galaxy from the last commit. The publisher gives the address, in REPOSITORY."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

import yaml

ROOT = Path(__file__).resolve().parents[1]
_USAGE = "make dist REPOSITORY=https://HOST/OWNER/NAME"
# No login, which would be published, and nothing that would end a Markdown link.
_ADDRESS = re.compile(r"https?://[a-z0-9-]+(\.[a-z0-9-]+)+(:\d{1,5})?(/[\w.~%+-]+)*/?", re.ASCII | re.IGNORECASE)
# Code is matched too, so that what looks like a link in it is passed over.
_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!\w+:|/)(?P<path>[^)#\s]+)(?P<anchor>#[^)\s]*)?\)", re.DOTALL)


class DistError(Exception):
    """The tarball cannot be built."""


def address(variable: str) -> str:
    """Return the variable's web address, or "" if it is not set."""
    given = os.environ.get(variable, "").strip()
    if given and not _ADDRESS.fullmatch(given):
        # It is not repeated, since it may hold a token.
        raise DistError(
            f"{variable} must be the address of a web page, such as https://HOST/OWNER/NAME, with no login, query or "
            "spaces. Galaxy shows it to everyone."
        )
    return given.rstrip("/")


def with_absolute_links(text: str, folder: Path, browse: str) -> str:
    """Return a page with absolute links. Galaxy shows it at an address from which relative ones lead nowhere."""

    def absolute(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        return f"]({browse}/{quote(os.path.normpath(folder / found['path']), safe='/%')}{found['anchor'] or ''})"

    return _LINK.sub(absolute, text)


def _describe(tree: Path, repository: str, browse: str) -> None:
    galaxy = yaml.safe_load((tree / "galaxy.yml").read_text("utf-8"))
    galaxy.update(repository=repository, documentation=f"{browse}/README.md")
    # Galaxy lints the tarball too, and must know that the private roles' names are meant.
    galaxy["build_ignore"].remove(".*")
    galaxy["build_ignore"] += [path.name for path in tree.glob(".*") if path.name != ".ansible-lint-ignore"]
    (tree / "galaxy.yml").write_text(yaml.safe_dump(galaxy), "utf-8")


def _run(*argv: str | Path, cwd: Path = ROOT) -> str:
    try:
        done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise DistError(f"{argv[0]} is missing. Install it, and run again.") from None
    if done.returncode:
        raise DistError(f"{argv[0]} {argv[1]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def build() -> str:
    repository = address("REPOSITORY").removesuffix(".git")
    if not repository:
        raise DistError(f"Galaxy needs the repository's public address, and REPOSITORY is not set. Run: {_USAGE}")
    if not (ROOT / ".git").exists():
        raise DistError(f"The tarball is built from a commit, and {ROOT} is not a git clone. Run this in one.")
    commit = _run("git", "rev-parse", "HEAD")
    browse = address("BROWSE") or f"{repository}/blob/{commit}"

    with tempfile.TemporaryDirectory() as scratch:
        # From the commit, since an owner's keys and edited inventories lie in the working tree.
        tree = Path(scratch, "tree")
        _run("git", "archive", "--prefix=tree/", f"--output={scratch}/commit.tar", commit)
        _run("tar", "--extract", "--file=commit.tar", cwd=tree.parent)
        for page in tree.rglob("*.md"):
            text = with_absolute_links(page.read_text("utf-8"), page.parent.relative_to(tree), browse)
            page.write_text(text, "utf-8")
        _describe(tree, repository, browse)
        built = _run("ansible-galaxy", "collection", "build", "--force", "--output-path", ROOT, cwd=tree)

    left_out = " Changes that are not committed are left out." if _run("git", "diff", "--name-only", commit) else ""
    return f"{built}\nIt holds commit {commit[:12]}.{left_out}"


def main() -> int:
    try:
        print(build())
    except DistError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
