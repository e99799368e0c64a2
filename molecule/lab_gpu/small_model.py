"""A script for a release's Python: `small_model.py FOLDER LAYERS EXPERTS` writes the goal model with made-up weights.

The widths, the FP8 blocks and the names of the tensors are the real checkpoint's, so the same kernels run on the same
shapes. The goal's config.json comes on standard input.

Its embedding and head are a bigram model, which the MTP layer knows too, so most drafts are accepted. The random layers
add enough of the context that a wrong state shows in the logprobs.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

BLOCK = 128
SHARDS = 3
LETTERS = 94  # the first tokens, from ! to ~. It writes no other
# Logits: of the letter that usually comes next, of the spread among the others, and of all that is no letter.
_USUAL, _SPREAD, _NEVER = 10, 1.5, -40
# Beside an embedding of size 1. The linear attention adds most.
_GAINS = {"out_proj": 0.7, "down_proj": 0.2, "mtp.fc": 0.1}
MARKS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
TEMPLATE = """\
{%- macro render_content(content) -%}
{%- if content is string -%}{{ content }}{%- else -%}
{%- for part in content -%}{{ part.text if "text" in part else "<|vision_start|><|image_pad|><|vision_end|>" }}
{%- endfor -%}{%- endif -%}
{%- endmacro -%}
{%- for message in messages -%}
{%- set content = render_content(message.content) -%}
{%- if message.role == "system" and not loop.first -%}
{{ raise_exception('System message must be at the beginning.') }}
{%- else -%}
<|im_start|>{{ message.role }}
{{ content }}<|im_end|>
{% endif -%}
{%- endfor -%}
<|im_start|>assistant
"""
# What the checkpoint leaves in BF16.
PLAIN = (
    *("visual.", "embed_tokens", "lm_head", "conv1d", "in_proj_a", "in_proj_b", "mlp.gate.", "shared_expert_gate"),
    "mtp.fc.",
)


def write_processor(folder: Path) -> Any:
    """A tokenizer of single bytes, with Qwen's marks."""
    vocabulary = {character: number for number, character in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>")
    tokenizer.add_tokens(["<|im_start|>", *MARKS.values()], special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    patches = {"patch_size": 16, "merge_size": 2, "temporal_patch_size": 2}
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 2**16, "longest_edge": 2**24}, **patches)
    images.save_pretrained(folder)
    videos = transformers.Qwen3VLVideoProcessor(size={"shortest_edge": 2**12, "longest_edge": 3 * 2**23}, **patches)
    videos.save_pretrained(folder)
    return tokenizer


def shrink(goal: dict[str, Any], tokenizer: Any, layers: int, experts: int) -> Any:
    text = {**goal["text_config"], "num_hidden_layers": layers, "num_experts": experts, "vocab_size": 512}
    rotation = {"mrope_interleaved": True, "mrope_section": [11, 11, 10], "partial_rotary_factor": 0.25}
    text.update(
        eos_token_id=tokenizer.eos_token_id, rope_parameters={"rope_type": "default", "rope_theta": 1e7, **rotation}
    )
    vision = {**goal["vision_config"], "depth": 2, "out_hidden_size": text["hidden_size"]}
    marks = {field: tokenizer.convert_tokens_to_ids(mark) for field, mark in MARKS.items()}
    return transformers.Qwen3_5MoeConfig(
        architectures=goal["architectures"], text_config=text, vision_config=vision, dtype="bfloat16", **marks
    )


def shapes(config: Any) -> Iterator[tuple[str, tuple[int, ...]]]:
    """transformers stacks a layer's experts, and the checkpoint has each apart."""
    with torch.device("meta"):
        model = transformers.Qwen3_5MoeForConditionalGeneration(config)
    for name, tensor in model.state_dict().items():
        layer, stacked, part = name.partition(".experts.")
        if not stacked:
            yield name, tuple(tensor.shape)
            continue
        experts, rows, columns = tensor.shape
        parts = ["gate_proj", "up_proj"] if part == "gate_up_proj" else [part]
        for expert in range(experts):
            yield from ((f"{layer}.experts.{expert}.{each}.weight", (rows // len(parts), columns)) for each in parts)


def with_mtp(config: Any, listed: list[tuple[str, tuple[int, ...]]]) -> list[tuple[str, tuple[int, ...]]]:
    """transformers has no MTP layer. It is one with full attention, behind a projection of embedding and state."""
    hidden, like = config.text_config.hidden_size, config.text_config.layer_types.index("full_attention")
    prefix = f"model.language_model.layers.{like}."
    layer = [(f"mtp.layers.0.{name.removeprefix(prefix)}", shape) for name, shape in listed if name.startswith(prefix)]
    norms = [(f"mtp.{name}.weight", (hidden,)) for name in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden")]
    return [*listed, ("mtp.fc.weight", (hidden, 2 * hidden)), *layer, *norms]


def is_quantized(name: str, shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and not any(part in name for part in PLAIN)


def bigram(vocabulary: int, hidden: int) -> dict[str, Any]:
    """Return the embedding and the head. A direction that all embeddings share serves as the head's bias."""
    own, shared = torch.randn(vocabulary, hidden), torch.randn(hidden)
    head = torch.randn(vocabulary, hidden) * _SPREAD / math.sqrt(hidden)
    head[(torch.arange(LETTERS) + 7) % LETTERS] += own[:LETTERS] * _USUAL / hidden
    head[LETTERS:] += shared * _NEVER / hidden / 0.3
    return {"model.language_model.embed_tokens.weight": own + 0.3 * shared, "lm_head.weight": head}


def spread(name: str, shape: tuple[int, ...]) -> float:
    """Return the standard deviation with which a matrix has its gain."""
    return next((gain for part, gain in _GAINS.items() if part in name), 1) / math.sqrt(math.prod(shape[1:]))


def plain(name: str, shape: tuple[int, ...]) -> Any:
    if "visual." in name:
        return torch.randn(shape) * 0.02
    if name.endswith("A_log"):  # its heads forget within 4 to 1024 tokens
        return -torch.linspace(math.log(4), math.log(1024), shape[0])
    if len(shape) == 1:  # the other norms add 1 to their weights
        return torch.full(shape, float(name.endswith(("linear_attn.norm.weight", "q_norm.weight"))))
    # The draft goes by the embedding, which is the first half of its input.
    return torch.randn(shape) * spread(name, shape) + (torch.eye(*shape) if name == "mtp.fc.weight" else 0)


def tensors(name: str, shape: tuple[int, ...], given: dict[str, Any], layers: int) -> dict[str, Any]:
    if not is_quantized(name, shape):
        return {name: (given[name] if name in given else plain(name, shape)).to(torch.bfloat16)}
    # More layers add no more together than four, or they would drown the embedding.
    share = math.sqrt(4 / layers) if name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight")) else 1
    scales = torch.full([side // BLOCK for side in shape], share * spread(name, shape), dtype=torch.bfloat16)
    return {name: torch.randn(shape).to(torch.float8_e4m3fn), f"{name}_scale_inv": scales}


def write(folder: Path, goal: dict[str, Any], layers: int, experts: int) -> None:
    torch.manual_seed(0)
    config = shrink(goal, write_processor(folder), layers, experts)
    listed, index = with_mtp(config, list(shapes(config))), {}
    given = bigram(config.text_config.vocab_size, config.text_config.hidden_size)
    for number in range(SHARDS):
        shard = {key: value for item in listed[number::SHARDS] for key, value in tensors(*item, given, layers).items()}
        file = f"model-{number + 1:05}-of-{SHARDS:05}.safetensors"
        save_file(shard, folder / file, {"format": "pt"})
        index.update(dict.fromkeys(shard, file))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": index}))
    kept = [name.removesuffix(".weight") for name, shape in listed if len(shape) > 1 and not is_quantized(name, shape)]
    quantization = {**goal["quantization_config"], "activation_scheme": "dynamic", "modules_to_not_convert": kept}
    config.quantization_config = quantization
    config.save_pretrained(folder)


if __name__ == "__main__":
    write(Path(sys.argv[1]), json.load(sys.stdin), *map(int, sys.argv[2:]))
