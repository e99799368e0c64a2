---
# `models` are patterns for the last segment of a Hub id, or for a folder's name, in any case. The first match counts.
# `family` names an entry of families.yml, which then holds whatever the model's files say.
presets:
  - models: [Qwen3.5-122B-A10B*, Qwen3.5-35B-A3B*]
    family: Qwen3.5
    flags: {max-model-len: 262144}
  - models: [Qwen3-VL-32B-Thinking*]
    family: Qwen3
    flags: {max-model-len: 262144}
  - models: [Qwen3-VL-4B-Instruct*, Qwen3-4B-Instruct-2507*]
    flags: {max-model-len: 262144}
  - models: [Qwen2.5-7B-Instruct, Qwen2.5-7B-Instruct-AWQ, Qwen2.5-7B-Instruct-GPTQ*]
    flags: {max-model-len: 32768}
  - models: [gemma-4-31B-it*]
    family: Gemma 4
    flags:
      # A video is one item of 2496 tokens, which must fit in a batch. 0.19 does not raise the batch by itself.
      max-num-batched-tokens: 4096
  - models: [Kimi-Dev-72B]
    flags: {max-model-len: 32768, kv-cache-dtype: fp8, gpu-memory-utilization: 0.9}
  - models: [gpt-oss-120b, gpt-oss-20b]
    family: gpt-oss
    flags: {max-model-len: 131072}

# Tokens a second for one stream, as owners of Sparks have reported them, by node count. All are without speculation.
# `eager` holds figures taken with --enforce-eager.
published:
  Qwen3.5-122B-A10B-FP8: {graphs: {2: 31.5}, eager: {2: 21.5}, note: the figure with CUDA graphs is from a variant}
  Qwen3.5-35B-A3B: {eager: {2: 31}}
  Qwen3-VL-32B-*-FP8: {graphs: {1: 7, 2: 12}}
  Qwen3-VL-32B-*-AWQ*: {graphs: {1: 12, 2: 21}}
  Qwen3-VL-30B-A3B-*-FP8: {graphs: {1: 52, 2: 65}}
  Qwen3-VL-30B-A3B-*-AWQ*: {graphs: {1: 82, 2: 97}}
  Qwen3-VL-235B-A22B-*-AWQ*: {graphs: {2: 26}}
  MiniMax-M2-AWQ*: {graphs: {2: 41}}
  GLM-4.6-AWQ*: {graphs: {2: 17}}
  gpt-oss-120b: {graphs: {1: 36, 2: 55}, eager: {2: 26}}
  gpt-oss-20b: {graphs: {1: 50}}
