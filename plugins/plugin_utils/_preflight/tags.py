"""Ansible passes over a tag that no task has, so a mistyped one would end green."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path

import yaml

from .._core import selection

_OF_ANSIBLE = ("all", "always", "never", "tagged", "untagged")
_SITE = "dgx_spark.vllm.site"
_SITE_FILE = Path(__file__).resolve().parents[3] / "playbooks/site.yml"


def unknown(tags: Iterable[str], own: Collection[str], *, near_only: bool) -> list[str]:
    """A sentence for each tag that is neither ours nor one of the owner's `own`."""
    ours, said = (*selection.OPERATIONS, *selection.ROLES), []
    for tag in sorted(set(tags) - {*ours, *own, *_OF_ANSIBLE}):
        word = tag.lower().replace("-", "_")
        near = difflib.get_close_matches(word, ours, 1, 0.7) or [name for name in ours if word in name.split("_")]
        if near or not near_only:
            fix = f"Did you mean {' or '.join(near)}?" if near else f"The tags are {', '.join(ours)}."
            said.append(f"There is no tag {tag[:60]!r}. {fix}")
    return said


def is_site_alone(playbook: str) -> bool:
    """Whether a playbook is ours, or only imports ours. In any other, a tag may belong to a play of the owner's."""
    path = Path(playbook).resolve()
    if playbook == _SITE or path == _SITE_FILE:
        return True
    try:
        (play,) = yaml.safe_load(path.read_bytes())
        imported = play.get("ansible.builtin.import_playbook") or play["import_playbook"]
    except (OSError, yaml.YAMLError, ValueError, TypeError, KeyError, AttributeError):
        return False
    return imported == _SITE or is_site_alone(str(path.parent / imported))
