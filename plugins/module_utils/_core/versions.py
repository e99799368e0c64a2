"""Package names, version numbers and git refs."""

from __future__ import annotations

import re


def numbers(version: str) -> tuple[int, ...]:
    """Return the three leading numbers of a version: (2, 9, 0) for 2.9+cu130. Empty where it has none."""
    match = re.match(r"v?(\d+)\.(\d+)(?:\.(\d+))?", version)
    return tuple(int(part or 0) for part in match.groups()) if match else ()


def of_tag(ref: str) -> str:
    """Return the release that a tag such as v0.19.0 or v0.20.0rc1 names, or nothing."""
    match = re.fullmatch(r"(?:refs/tags/)?v?(\d+\.\d+\.\d+(?:rc\d+|\.post\d+)?)", ref)
    return match[1] if match else ""


def package_name(requirement: str) -> str:
    """Return the normalised name that a requirement starts with, or nothing for a bare address or an option."""
    match = re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", requirement)
    return re.sub(r"[-_.]+", "-", match[1]).lower() if match else ""


def is_commit(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{7,40}", ref))
