"""The explain_log filter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plugin_utils._config.values import as_text
from ..plugin_utils._knowledge.failures import explain

DOCUMENTATION = r"""
name: explain_log
short_description: Name the known failures in a log of vLLM, Ray or NCCL
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Finds the failures that owners of DGX Sparks are known to meet, and gives the cause and the fix of each.
  - Prefixes, colours and wrapped lines do not matter, so a journal, a terminal's scrollback or a forum post will do.
  - Causes come first, in the order in which they showed, and symptoms such as a stalled engine come last.
  - An error that was caught does not count, such as a tuner's, or an out-of-memory error logged as a warning.
  - Give it the log of one start. It cannot tell that a failure further up has been mended since.
options:
  _input:
    description: The log, as text or as a list of lines.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Explain a failed start
  ansible.builtin.debug:
    msg: "{{ log | dgx_spark.vllm.explain_log }}"
  vars:
    log: "ImportError: libcudart.so.12: cannot open shared object file: No such file or directory"
"""

RETURN = r"""
_value:
  description: The failures, likeliest first. Empty if the log shows none that is known.
  type: list
  elements: dict
  contains:
    id:
      description: The stable name of the failure kind.
      type: str
    cause:
      description: What went wrong.
      type: str
    fix:
      description: What to do about it.
      type: str
    evidence:
      description: The line of the log that shows it.
      type: str
"""


def explain_log(log: object) -> list[dict[str, str]]:
    return explain(as_text(log, "explain_log"))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"explain_log": explain_log}
