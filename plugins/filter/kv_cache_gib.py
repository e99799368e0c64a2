"""The kv_cache_gib filter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import SparkError
from ..plugin_utils._config import values
from ..plugin_utils._sizing import cache, layers
from ..plugin_utils._sizing import config as configs
from ..plugin_utils._sizing.fit import GIB

DOCUMENTATION = r"""
name: kv_cache_gib
short_description: The KV cache that a rank needs for one longest request
version_added: 0.1.0
author: The dgx_spark.vllm contributors
description:
  - Computes from a model's C(config.json) the GiB of KV cache that vLLM needs on each rank to hold one request
    of O(max_model_len) tokens, with vLLM's own page rounding and grouping of layers.
  - Covers full, sliding-window and chunked attention, MLA, and hybrids with linear attention, Mamba or convolutions.
    Fields may be nested under C(text_config).
  - Covers DeepSeek-V4's compressed, sliding and index caches, in the FP8 layout that a GB10 takes.
  - Counts one state for each recurrent layer. With prefix caching, vLLM keeps a second.
  - Fails on a model whose cache it does not know, and does not guess.
positional: max_model_len, tensor_parallel_size, kv_cache_dtype, in_flight_tokens
options:
  _input:
    description: The model's C(config.json).
    type: dict
    required: true
  max_model_len:
    description: The request's length in tokens, such as V(262144) or V(256K).
    type: raw
    required: true
  tensor_parallel_size:
    description: The number of ranks that share each layer. Each holds at least one KV head, and all of MLA's cache.
    type: int
    default: 1
  kv_cache_dtype:
    description: vLLM's C(--kv-cache-dtype). V(auto) is 16 bits, or FP8 for DeepSeek-V4 and calibrated checkpoints.
    type: str
    default: auto
  in_flight_tokens:
    description:
      - The tokens being computed at once, which a sliding window holds besides its own.
      - This is twice C(--max-num-batched-tokens) with asynchronous scheduling, and once without.
    type: int
    default: 4096
"""

EXAMPLES = r"""
- name: Print 32.0, the cache on each of two nodes
  ansible.builtin.debug:
    msg: "{{ config | dgx_spark.vllm.kv_cache_gib('256K', tensor_parallel_size=2) }}"
  vars:
    config: {num_hidden_layers: 64, num_attention_heads: 64, num_key_value_heads: 8, head_dim: 128}
"""

RETURN = r"""
_value:
  description: GiB on each rank.
  type: float
"""


def kv_cache_gib(
    config: Any,
    max_model_len: Any,
    tensor_parallel_size: Any = 1,
    kv_cache_dtype: Any = "auto",
    in_flight_tokens: Any = 4096,
) -> float:
    try:
        model = configs.read(config)
        options = cache.Options(
            ranks=values.integer("tensor_parallel_size", tensor_parallel_size, 1),
            kv_dtype=cache.kv_dtype(model, str(kv_cache_dtype or "auto").strip().lower()),
            in_flight_tokens=values.integer("in_flight_tokens", in_flight_tokens),
        )
        return cache.request_bytes(layers.read(model), values.tokens("max_model_len", max_model_len), options) / GIB
    except SparkError as error:
        raise AnsibleFilterError(f"kv_cache_gib: {error.message}") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"kv_cache_gib": kv_cache_gib}
