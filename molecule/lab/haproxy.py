"""Debian's builds of HAProxy."""

from . import debian

# One older than Ubuntu 24.04's 2.8, and one newer.
SUITES = {"2.6": "bookworm", "3.0": "trixie"}


def command(version: str) -> list[str]:
    return debian.command(debian.unpacked("haproxy", SUITES[version], "haproxy"), "usr/sbin/haproxy")
