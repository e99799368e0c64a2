"""Which roles and operations a run's tags select, and what each of them needs."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path

import yaml

from .resources import ROOT

ROLES = ("cuda_env", "cx7_netplan", "vllm_build", "model_sync", "ray_cluster", "vllm_serve")
# These work from what the nodes have stored, so they need no Hub, no cable and no follower.
BRIEF = ("status", "logs", "models", "stop", "restart", "rollback", "uninstall")
REPORTS = ("plan", "status", "doctor", "bench", "logs", "models")
OPERATIONS = (*dict.fromkeys(REPORTS + BRIEF), "tune")

NARROWED = ("stop", "restart", "rollback", "bench", "tune", "logs")  # by spark_only
_SERVER = ("fabric", "release", "model", "engine", "serve")
PARTS = {
    "cuda_env": (),
    "cx7_netplan": ("fabric",),
    "vllm_build": ("fabric", "release"),
    "model_sync": ("fabric", "release", "model", "engine"),
    "ray_cluster": _SERVER,
    "vllm_serve": _SERVER,
    "plan": _SERVER,
    "doctor": _SERVER,
    "bench": _SERVER,
    "tune": _SERVER,
    "models": ("model",),
}
NEED_MODEL = ("model_sync", "vllm_serve", "plan", "bench", "tune")


def select(role_names: Iterable[str], run_tags: Collection[str], skip_tags: Collection[str]) -> frozenset[str]:
    """Return the roles of the play that the tags leave, and the operations that they name."""
    in_play = {name.rpartition(".")[2] for name in role_names} & set(ROLES)
    named = set(run_tags) & {*ROLES, *OPERATIONS}
    # Tags that are none of ours are an owner's own, and may stand for any role of the play.
    chosen = named - (set(ROLES) - in_play) | (in_play if "all" in run_tags or not named else set())
    return frozenset(chosen - set(skip_tags))


def parts(selected: Collection[str]) -> set[str]:
    needed = {part for name in selected for part in PARTS.get(name, ())}
    # The model has a say in the choice of a release, yet one that cannot be found does not hold that up.
    return needed | ({"model"} if "release" in needed else set())


def needing(part: str) -> tuple[str, ...]:
    return tuple(role for role in ROLES if part in PARTS[role])


def operations(selected: Collection[str]) -> list[str]:
    """Return the task files to run, in order. A tune or a report that follows a change needs a new look."""
    changes = [name for name in BRIEF if name in selected and name not in REPORTS]
    if "tune" in selected:
        changes += [*(["look_again"] if changes_nodes(set(selected) - {"tune"}) else []), "tune"]
    reports = [name for name in REPORTS if name in selected and name != "plan"]
    return [*changes, *(["look_again"] if reports and changes_nodes(selected) else []), *reports]


def changes_nodes(selected: Collection[str]) -> bool:
    return bool(set(selected) - set(REPORTS))


_OF_ANSIBLE = ("all", "always", "never", "tagged", "untagged")
_SITE = "dgx_spark.vllm.site"
_SITE_FILE = ROOT / "playbooks/site.yml"


def unknown_tags(tags: Iterable[str], own: Collection[str], *, near_only: bool) -> list[str]:
    """Return a sentence for each tag that is neither ours nor one of the owner's `own`."""
    ours, said = (*OPERATIONS, *ROLES), []
    for tag in sorted(set(tags) - {*ours, *own, *_OF_ANSIBLE}):
        word = tag.lower().replace("-", "_")
        near = difflib.get_close_matches(word, ours, 1, 0.7) or [name for name in ours if word in name.split("_")]
        if near or not near_only:
            fix = f"Did you mean {' or '.join(near)}?" if near else f"The tags are {', '.join(ours)}."
            said.append(f"There is no tag {tag[:60]!r}. {fix}")
    return said


def is_site_alone(playbook: str) -> bool:
    """Return whether a playbook is ours, or only imports ours.

    In any other, a tag may belong to a play of the owner's.
    """
    path = Path(playbook).resolve()
    if playbook == _SITE or path == _SITE_FILE:
        return True
    try:
        (play,) = yaml.safe_load(path.read_bytes())
        imported = play.get("ansible.builtin.import_playbook") or play["import_playbook"]
    except (OSError, yaml.YAMLError, ValueError, TypeError, KeyError, AttributeError):
        return False
    return imported == _SITE or is_site_alone(str(path.parent / imported))
