"""Write the pages that are made from the specs and the data. With --check, fail where one is stale."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import troubleshooting  # noqa: E402
from plugins.plugin_utils._core import resources  # noqa: E402

_NOTICE = "<!-- Made by `make docs` from the roles' meta/argument_specs.yml. -->\n"
_ORDER = ("preflight", "cuda_env", "cx7_netplan", "vllm_build", "model_sync", "ray_cluster", "vllm_serve")
_INTRODUCTION = """\
# Variables

Only a model is required, as `spark_model`, `spark_recipe` or `spark_models`. Set variables under `[all:vars]` in the
inventory or in `group_vars`, or for one run with `-e NAME=VALUE`. Variables that several roles share start with
`spark_`, and the others with their role's name.

Booleans may be `yes`, `no`, `true` or `false` in any case. A list or mapping in an INI file is written as JSON.
With `-e`, quote a value with spaces twice: `-e "vllm_serve_args='--enforce-eager --max-num-seqs 8'"`.
A name that is close to one of these stops the run with "Did you mean".
"""
_USAGE = """\
```yaml
- hosts: leader:followers
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - dgx_spark.vllm.{role}
```
"""
_PRIVATE = """\
<!-- Made by `make docs` from the role's meta/main.yml. -->
# dgx_spark.vllm.{role}

{description}.

This role is private: the collection's playbooks and other roles call it, and it can change in any release.
"""


def _prose(description: str | list[str]) -> str:
    text = description if isinstance(description, str) else " ".join(description)
    return re.sub(r"\b[CVOEM]\(([^)]*)\)", r"`\1`", " ".join(text.split()))


def _table(options: Mapping[str, Any]) -> str:
    if not options:
        return "It has no variables of its own.\n"
    rows = ["| Variable | Default | Meaning |", "|---|---|---|"]
    for name, option in options.items():
        default = option.get("default")
        shown = default if isinstance(default, str) and default else json.dumps(default)
        choices = f" One of {', '.join(f'`{choice}`' for choice in option['choices'])}." if "choices" in option else ""
        meaning = (_prose(option["description"]) + choices).replace("|", "\\|")
        rows.append(f"| `{name}` | `{shown}` | {meaning} |")
    return "\n".join(rows) + "\n"


def _private_readme(role: Path) -> str:
    """Return a private role's README. Galaxy refuses a collection in which any role lacks a README."""
    meta = role / "meta/main.yml"
    try:
        description = yaml.safe_load(meta.read_text("utf-8"))["galaxy_info"]["description"]
    except (FileNotFoundError, KeyError, TypeError):
        sys.exit(f"{meta.relative_to(ROOT)} needs a galaxy_info with a description, for Galaxy and the role's README.")
    return _PRIVATE.format(role=role.name, description=description.rstrip("."))


def pages() -> dict[Path, str]:
    made, reference = {}, [_NOTICE + _INTRODUCTION]
    for role in sorted(resources.by_role(), key=_ORDER.index):
        spec = resources.by_role()[role]
        table = _table(spec.get("options") or {})
        reference.append(f"## {'Shared' if role == 'preflight' else role}\n\n{table}")
        shared = (
            "" if role == "preflight" else "\nIt also reads the [shared variables](../../docs/variables.md#shared).\n"
        )
        made[ROOT / "roles" / role / "README.md"] = (
            f"{_NOTICE}# dgx_spark.vllm.{role}\n\n{_prose(spec['short_description']).rstrip('.')}.\n\n"
            f"{_prose(spec['description'])}\n\n{_USAGE.format(role=role)}\n## Variables\n\n{table}{shared}"
        )
    return {
        **made,
        **{role / "README.md": _private_readme(role) for role in ROOT.glob("roles/_*")},
        ROOT / "docs/variables.md": "\n".join(reference),
        ROOT / "docs/troubleshooting.md": troubleshooting.page(),
    }


def main() -> int:
    stale = {path: text for path, text in pages().items() if not path.exists() or path.read_text("utf-8") != text}
    if "--check" in sys.argv[1:]:
        for path in stale:
            print(f"{path.relative_to(ROOT)} is stale. Run: make docs", file=sys.stderr)
        return int(bool(stale))
    for path, text in stale.items():
        path.write_text(text, "utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
