"""A model's weights: their size when loaded, the part that each token reads, and the MTP layer among them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...module_utils._models.contents import declares_mtp
from ...module_utils._models.model import Mtp
from .config import Config, dtype_bytes
from .layers import Layer

BANDWIDTH = 273e9
# The most that loading has added to a quantized checkpoint on a Spark. MXFP4 is padded, and always adds it.
MOST_GROWTH = 1.09

_EXCLUSIONS = ("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules")
_BY_SUBSTRING = ("awq", "modelopt")


def quantization(config: Config) -> str:
    section = config.part("quantization_config")
    return (section.word("quant_method") or "quantized").lower() if section.text else ""


def groups(config: Config) -> list[Config]:
    """Return the schemes of a checkpoint in the format of compressed-tensors."""
    return list(config.part("quantization_config").part("config_groups").parts().values())


def fp8_block(config: Config) -> int:
    """Return the side of the blocks that share a scale, or 0 if the checkpoint is not block FP8."""
    sides = config.part("quantization_config").counts("weight_block_size")
    for group in groups(config):
        sides = sides or group.part("weights").counts("block_structure")
    return max(sides, default=0)


def loaded_bytes(config: Config, file_bytes: int, element: int) -> int:
    """Return the bytes in memory. Plain weights are converted to the precision that the model runs in."""
    if method := quantization(config):
        return int(file_bytes * MOST_GROWTH) if method == "mxfp4" else file_bytes
    return file_bytes * element // dtype_bytes(config.get("dtype"), element)


def active_bytes(config: Config, layers: Sequence[Layer], weight_bytes: int) -> int:
    """Return the bytes that each token reads: all but idle experts, the embedding table and the vision encoder.

    Checkpoints quantize experts at least as far as the rest, so this errs low and a ceiling from it stays a ceiling.
    """
    hidden = config.hint("hidden_size")
    table = 2 * hidden * config.hint("vocab_size")
    vision = config.part("vision_config")
    depth = vision.hint("depth") or vision.hint("num_hidden_layers")
    encoder = 2 * 12 * depth * vision.hint("hidden_size") ** 2
    body = weight_bytes - encoder - table * (1 if config.get("tie_word_embeddings") else 2)
    if body <= 0:
        return weight_bytes
    return int(body * _active_share(config, layers)) + table


def mtp_active_bytes(config: Config, layers: Sequence[Layer], active: int) -> int:
    """Return the bytes that MTP reads for each drafted token: one layer like the model's, and the output head."""
    head = min(2 * config.hint("hidden_size") * config.hint("vocab_size"), active)
    return head + (active - head) // max(len(layers), 1)


def _active_share(config: Config, layers: Sequence[Layer]) -> float:
    hidden, experts = config.hint("hidden_size"), config.hint("num_experts")
    size = config.hint("moe_intermediate_size") or config.hint("intermediate_size")
    if not (hidden and experts and size and layers):
        return 1
    matrices = config.hint("expert_matrices") or 3
    dense = min(config.hint("first_k_dense_replace"), len(layers))
    pattern = config.items("hybrid_override_pattern") or config.items("layer_types")
    sparse = pattern.count("E") + pattern.count("moe")
    sparse = sparse or (len(layers) - dense) // (config.hint("interleave_moe_layer_step") or 1)
    one_expert = sparse * matrices * (config.hint("moe_latent_size") or hidden) * size
    shared = (
        config.hint("shared_expert_intermediate_size")
        or config.hint("moe_shared_expert_intermediate_size")
        or config.hint("n_shared_experts") * size
    )
    always = matrices * hidden * (sparse * shared + dense * config.hint("intermediate_size"))
    always += hidden * sum(_mixer_rows(config, layer) for layer in layers)
    chosen = min(config.hint("num_experts_per_tok") or 1, experts)
    return (always + one_expert * chosen) / (always + one_expert * experts) if one_expert else 1


def _mixer_rows(config: Config, layer: Layer) -> int:
    """Return the parameters of a layer's projections, over the hidden size."""
    rows = layer.state.conv_width + 2 * layer.state.inner_size if layer.state else 0
    if attention := layer.attention:
        query_and_output = config.hint("v_head_dim") if attention.latent else attention.width
        rows += attention.heads * query_and_output + attention.kv_heads * attention.width
    return rows


def is_mtp_loadable(config: Config, mtp: Mtp) -> bool:
    """Return whether vLLM can load the checkpoint's MTP layer.

    It quantizes every module that the config does not exempt, and then cannot use that module's plain tensors.
    """
    if not mtp.modules or declares_mtp(config.whole) is False:
        return False
    if not quantization(config):
        return mtp.modules == mtp.plain
    return all(_is_exempt(config, module) for module in mtp.plain)


def _is_exempt(config: Config, module: str) -> bool:
    section, method = config.part("quantization_config"), quantization(config)
    if method.startswith("auto") and "round" in method:
        blocks = section.word("block_name_to_quantize").split(",") if section.word("block_name_to_quantize") else None
        prefixes = tuple(map(str, blocks or section.items("block_name_to_quantize"))) or ("",)
        return not module.startswith(prefixes) or section.part("extra_config").part(module).hint("bits") >= 16
    if method == "gptq":
        return any(_matches(rule[2:], module) for rule in map(str, section.section("dynamic")) if rule.startswith("-:"))
    listed = [str(name) for field in _EXCLUSIONS for name in section.items(field)]
    # vLLM never quantizes this projection of a ModelOpt NVFP4 checkpoint. An FP8 config with no list tells nothing.
    if (module == "mtp.fc" and section.word("quant_algo") == "NVFP4") or (method == "fp8" and not listed):
        return True
    # All experts of a layer are one module to vLLM.
    names = {module, re.sub(r"(?<=\.experts)\..*", "", module)}
    return any(_rule_covers(method, rule, name) for rule in listed for name in names)


def _rule_covers(method: str, rule: str, module: str) -> bool:
    if rule.startswith("re:"):
        return _matches(rule[3:], module)
    is_loose = method.startswith(_BY_SUBSTRING) and rule in module
    return rule == module or is_loose or (method.startswith("modelopt") and fnmatchcase(module, rule))


def _matches(pattern: str, module: str) -> bool:
    try:
        return bool(re.match(pattern, module))
    except re.error:
        return False


def mtp_file_bytes(config: Config, layers: Sequence[Layer], mtp: Mtp) -> int:
    """Return a low estimate of the MTP layer's bytes.

    An index has no sizes, so this counts one layer's feed-forward matrices, which are most of it.
    """
    if not (mtp.modules and layers):
        return 0
    experts = config.hint("num_experts") if any(".experts." in module for module in mtp.modules) else 0
    size = experts * config.hint("moe_intermediate_size") if experts else config.hint("intermediate_size")
    rows = (config.hint("moe_latent_size") if experts else 0) or config.hint("hidden_size")
    element = 0.5 if mtp.other else 1 if mtp.block_fp8 else 2
    return int((config.hint("expert_matrices") or 3) * rows * size * element)
