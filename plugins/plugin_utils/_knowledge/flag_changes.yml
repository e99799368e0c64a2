---
# What a wheel does not say about the flags of `vllm serve`.

# Flags of earlier stock releases that can be left out, each with the reason.
retired:
  calculate-kv-scales: vLLM now takes the KV cache's scales from the checkpoint, or uses 1.0.
  disable-async-output-proc: &v0 It belonged to vLLM's first engine, which is gone.
  disable-cascade-attn: vLLM no longer has cascade attention.
  disable-frontend-multiprocessing: *v0
  enable-reasoning: --reasoning-parser alone turns reasoning on.
  guided-decoding-disable-fallback: vLLM falls back only when the structured outputs' backend is auto.
  lora-extra-vocab-size: An adapter can no longer add to the vocabulary.
  mamba-cache-mode: Mamba's prefix caching now follows --enable-prefix-caching.
  max-long-partial-prefills: &partial vLLM no longer limits the number of partial prefills.
  max-num-partial-prefills: *partial
  max-seq-len-to-capture: *v0
  multi-step-stream-outputs: *v0
  num-lookahead-slots: vLLM works it out from --speculative-config.
  num-scheduler-steps: *v0
  override-attention-dtype: It had an effect on AMD's GPUs only.
  preemption-mode: *v0
  scheduler-delay-factor: *v0
  swap-space: vLLM no longer swaps the KV cache out, and computes it again.
  use-v2-block-manager: *v0

# Flags of earlier stock releases whose job another has taken over.
renamed:
  cuda-graph-sizes: --cudagraph-capture-sizes
  disable-mm-preprocessor-cache: --mm-processor-cache-gb 0
  enable-multimodal-encoder-data-parallel: --mm-encoder-tp-mode data
  eplb-log-balancedness: --eplb-config.log_balancedness
  eplb-step-interval: --eplb-config.step_interval
  eplb-window-size: --eplb-config.window_size
  guided-decoding-backend: --structured-outputs-config.backend
  guided-decoding-disable-additional-properties: --structured-outputs-config.disable_additional_properties
  guided-decoding-disable-any-whitespace: --structured-outputs-config.disable_any_whitespace
  log-config-file: --logging-config.pylogging_config_file
  num-redundant-experts: --eplb-config.num_redundant_experts
  override-pooler-config: --pooler-config
  rope-scaling: --hf-overrides.rope_parameters
  rope-theta: --hf-overrides.rope_parameters.rope_theta
  task: --runner or --convert

# Values that are in none of vLLM's tables and work all the same, as patterns in lower case.
also_taken:
  # A ModelOpt, AutoRound, MXFP4 or DeepSeek-V4 checkpoint overrules the name, and GPTQ and AWQ take marlin.
  quantization: modelopt|fp4|round|^marlin$
  reasoning-parser: ^(none)?$
