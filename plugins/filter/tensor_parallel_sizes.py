"""The tensor_parallel_sizes filter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import SparkError
from ..plugin_utils._config import values
from ..plugin_utils._sizing import config as configs
from ..plugin_utils._sizing import fit

DOCUMENTATION = r"""
name: tensor_parallel_sizes
short_description: The tensor-parallel sizes that vLLM accepts for a model
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Lists, from a model's C(config.json), the values of C(--tensor-parallel-size) that can work.
  - The attention heads must divide by the size, and the KV heads must divide by it or into it. So must the heads of
    recurrent layers, the feed-forward sizes and the padded vocabulary.
  - With block FP8, each rank's part of a feed-forward layer must be whole blocks. The same holds for the groups of
    a dense GPTQ or AWQ model.
  - Fails on a model that does not say how many heads it has.
positional: up_to
options:
  _input:
    description: The model's C(config.json).
    type: dict
    required: true
  up_to:
    description: The largest size to consider, from 1 to 1024.
    type: int
    default: 8
"""

EXAMPLES = r"""
- name: Print [1, 2, 4]
  ansible.builtin.debug:
    msg: "{{ config | dgx_spark.vllm.tensor_parallel_sizes }}"
  vars:
    config: {num_hidden_layers: 28, hidden_size: 3584, num_attention_heads: 28, num_key_value_heads: 4}
"""

RETURN = r"""
_value:
  description: The sizes, rising from 1.
  type: list
  elements: int
"""


def tensor_parallel_sizes(config: Any, up_to: Any = 8) -> list[int]:
    try:
        return fit.tensor_sizes(configs.read(config), values.integer("up_to", up_to, 1, 1024))
    except SparkError as error:
        raise AnsibleFilterError(f"tensor_parallel_sizes: {error.message}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"tensor_parallel_sizes": tensor_parallel_sizes}
