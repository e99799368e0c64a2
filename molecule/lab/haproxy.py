"""Debian's builds of HAProxy, unpacked and not installed, so that no service starts."""

from .host import CACHE, making, run, step

# One older than Ubuntu 24.04's 2.8, and one newer.
SUITES = {"2.6": "bookworm", "3.0": "trixie"}


def command(version: str) -> list[str]:
    """The words that run this version, with its own suite's libraries."""
    root = CACHE / f"haproxy-{SUITES[version]}"
    if not root.exists():
        with step(f"Unpacking HAProxy {version} (20 s, once)"), making(root) as draft:
            run("mmdebstrap", "--variant=extract", "--include=haproxy", SUITES[version], draft)
    folders = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
    loader = next(path for folder in folders for path in folder.glob("ld-linux*"))
    return [str(loader), "--library-path", ":".join(map(str, folders)), str(root / "usr/sbin/haproxy")]
