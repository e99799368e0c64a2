---
# Flags that make a family faster on a Spark and cost no accuracy. They are tried in this order, and each is taken only
# if the model still fits with its whole context. A flag of the owner's, a recipe's or a preset's goes first.
#
#   architectures, models   whom it is for. `models` are patterns for the last segment of a Hub id, in any case
#   since                   the first release that it is taken for
#   shown_right             in place of that, the only releases: those that have passed tests/gpu/test_turns.py
#   mtp_prefix              the checkpoint must hold MTP weights under this name, plain or in block FP8
#   unless                  flags that it does not go with
#   sources                 who measured it, or recommends it

# The dense models of this family are left to the tuner: one owner's Qwen3.8-27B lost 20% (vllm-project/vllm#35387), and
# another's reset its Spark (kubesimplify/website#262). Qwen3-Next lost too, in the former report.
- name: mtp
  architectures: [Qwen3_5MoeForCausalLM, Qwen3_5MoeForConditionalGeneration]
  # Owners of releases up to 0.28 report wrong answers from drafts beside the prefix cache (vllm#53912, #47194, #43559).
  shown_right: [0.36.0, 0.33.0]
  mtp_prefix: mtp.
  flags:
    # For a layer in BF16, vLLM would otherwise compile FlashInfer's kernels for experts.
    speculative-config: {method: mtp, num_speculative_tokens: 2, moe_backend: triton}
  unless:
    - hf-overrides  # the draft does not get them, and vLLM may cut the context to the draft's
    - kv-transfer-config  # turns those hashes off
    - kv-offloading-size
    - logits-processors
    - enable-lora
    - enable-dbo
    - model-impl
    - quantization
    - decode-context-parallel-size
    - prefill-context-parallel-size
  sources:
    - >-
      https://github.com/Entrpi/qwen3.5-122B-A10B-on-spark at 1d0f2e1: Qwen3.5-122B-A10B in INT4 on one Spark,
      vLLM 0.23, two drafted tokens. From 28.2 tokens/s to 33.7 on prose and 40.5 on code.
    - >-
      https://forums.developer.nvidia.com/t/365639 by albond: the same model in INT4 and FP8 on one Spark, a patched
      vLLM 0.19, one drafted token. From 30.8 tokens/s to 38.4.
    - &qwen-moe https://github.com/vllm-project/recipes at 8959cf6, models/Qwen/Qwen3.6-35B-A3B.yaml, for DGX Spark

# vLLM takes 2048 on a GB10. A prompt then reads the weights four times as often.
- name: batch
  architectures:
    - Qwen3_5ForCausalLM
    - Qwen3_5ForConditionalGeneration
    - Qwen3_5MoeForCausalLM
    - Qwen3_5MoeForConditionalGeneration
  since: 0.33.0
  flags: {max-num-batched-tokens: 8192}
  sources:
    - *qwen-moe
    - https://github.com/vllm-project/recipes at 8959cf6, models/Qwen/Qwen3.6-27B.yaml, for DGX Spark
- name: batch
  models: [gemma-4-26B-A4B*]
  since: 0.33.0
  flags: {max-num-batched-tokens: 8192}
  sources:
    - https://github.com/vllm-project/recipes at 8959cf6, models/Google/gemma-4-26B-A4B-it.yaml, for dgx_spark_gb10
- name: batch
  models: ["*Nemotron-3-Super-120B-A12B*"]
  since: 0.33.0
  flags: {max-num-batched-tokens: 16384}
  sources:
    - >-
      https://github.com/vllm-project/recipes at 8959cf6, models/nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-BF16.yaml,
      for DGX Spark
