---
# What `--tags tune` tries. Nobody has measured these gains with this collection: each is an estimate of chance times
# size, from `source`, and decides only the order. An entry with no gain for a goal is not tried for that goal,
# but `agents` takes the figures of `stream` where it has none.
#
# An entry applies if the deployment has all traits of `when` and none of `unless`. They are in situation.py.
# Of several with one name, the first that applies counts. It changes one of:
#   flags     null removes one, and a mapping is merged with the planned one
#   raises    a size, if the planned one is smaller
#   tensor    the split, to more tensor parallelism or less
#   executor
#   depths    a ladder of drafted tokens, from the planned depth or else `first`. `rung_gain` is that of one rung up.
#             `draft` has the other keys, unless the plan has that method already.
#
# Left out:
#   ngram_gpu: on a GPU, 0.32 and later run `ngram` with the same kernels, and with asynchronous scheduling.
#   suffix: 0.33 needs arctic-inference, which is in no lock. 0.35 drafts from earlier answers, so it would replay
#     a benchmark's. Without that memory it is n-gram lookup.
#   FlashAttention 2: a GB10's driver compiles it for minutes, or refuses it.
#   --performance-mode throughput: it doubles two sizes behind the memory plan's back. `batch` sets one openly.
#   Other back ends for INT4 and MXFP4 experts: vLLM notes that Triton decodes MXFP4 no faster than Marlin.

# A dimension is left alone if the owner has named one of its flags.
dimensions:
  speculation: [speculative-config, spec-method, spec-model, spec-tokens]
  attention: [attention-backend]
  experts: [moe-backend]
  graphs: [enforce-eager, compilation-config, performance-mode]
  batch: [max-num-batched-tokens]
  sequences: [max-num-seqs]
  executor: []
  split: [tensor-parallel-size, pipeline-parallel-size]
  cache: [kv-cache-dtype]
  prefixes: [prefix-match-unit, enable-mamba-shared-prefix-checkpoint]

options:
  - &mtp
    name: mtp
    dimension: speculation
    description: speculation with the model's MTP layers
    when: [gpu, decoder, mtp, recent, nvfp4-experts]
    # They are seldom quantized, and would take the model's --moe-backend.
    draft: {method: mtp, moe_backend: auto}
    depths: [1, 2, 3, 4, 6]
    first: {stream: 3, throughput: 2}
    gain: {stream: 0.35, throughput: 0.15}
    rung_gain: {stream: 0.07, throughput: 0.035}
    source: >-
      Qwen3.5-122B on one Spark makes 33.7 to 40.5 tokens/s with 2 (Entrpi/qwen3.5-122B-A10B-on-spark), and 28.3
      without (albond/DGX_Spark_Qwen3.5-122B-A10B-AR-INT4). Recipes have 1 to 4, and most have 3.
  - <<: *mtp
    when: [gpu, decoder, mtp]
    draft: {method: mtp}

  - name: draft
    dimension: speculation
    description: speculation with the DFlash draft
    when: [draft, dflash]
    depths: [3, 7, 11, 15]
    first: {stream: 7, throughput: 3}
    gain: {stream: 0.35, throughput: 0.15}
    rung_gain: {stream: 0.2, throughput: 0.05}
    source: It drafts a block in one pass. Recipes have 15, and Entrpi/qwen3.5-122B-A10B-on-spark has 12.
  - name: draft
    dimension: speculation
    description: speculation with the draft
    when: [draft]
    depths: [1, 2, 3, 5, 7]
    first: {stream: 3, throughput: 2}
    gain: {stream: 0.35, throughput: 0.15}
    rung_gain: {stream: 0.07, throughput: 0.035}
    source: Recipes have 4 for Gemma 4's assistant, and 7 for DSpark.

  # Model runner V2 verifies a whole draft in every step, with or without a match, so a short match costs nothing.
  # It takes the longest one. A state layer never meets a step without a draft there, which corrupts it in the older
  # runner (vllm#39273, vllm#52942).
  - &ngram
    name: ngram
    dimension: speculation
    description: speculation by n-gram lookup
    when: [runner-v2, decoder, mtp]
    unless: [staged-draft]
    draft: {method: ngram, prompt_lookup_min: 2, prompt_lookup_max: 8}
    depths: [2, 4, 8, 16]
    first: {stream: 8, throughput: 4}
    gain: {stream: 0.03, throughput: 0.01}
    rung_gain: {stream: 0.025, throughput: 0.008}
    source: It beats MTP only where nearly all of an answer is copied from the prompt.
  - <<: *ngram
    when: [runner-v2, decoder, experts]
    first: {stream: 4, throughput: 2}
    gain: {stream: 0.12, throughput: 0.04}
    rung_gain: {stream: 0.06, throughput: 0.02}
    source: Each drafted token reads more experts, so a miss costs bandwidth.
  - <<: *ngram
    when: [runner-v2, decoder]
    depths: [2, 4, 8, 16, 32]
    gain: {stream: 0.4, throughput: 0.12}
    rung_gain: {stream: 0.18, throughput: 0.04}
    source: A dense model reads its weights once for all tokens of a step, so a miss costs little.
  - <<: *ngram
    when: [decoder]
    unless: [staged-draft, state-layers]
    draft: {method: ngram, prompt_lookup_min: 3, prompt_lookup_max: 8}
    first: {stream: 4, throughput: 4}
    gain: {stream: 0.2, throughput: 0.06}
    rung_gain: {stream: 0.1, throughput: 0.03}
    source: The older runner, which a CPU without Triton gets too, drafts only after a match.

  - name: no-speculation
    dimension: speculation
    description: no speculation
    when: [speculates]
    unless: [staged-draft]
    flags: {speculative-config: null, spec-method: null, spec-model: null, spec-tokens: null}
    gain: {stream: 0.015, throughput: 0.03}
    source: MTP cost Qwen3.8-27B 20% (vllm#35387), and DFlash cost MiMo on two Sparks over half (vllm#47277).

  - &flashinfer
    name: flashinfer-attention
    dimension: attention
    description: FlashInfer's attention
    when: [gpu, decoder, flashinfer-attention, sinks, recent]
    flags: {attention-backend: flashinfer}
    gain: {stream: 0.03, throughput: 0.03, agents: 0.2}
    source: With attention sinks, it takes kernels of their own (vllm/v1/attention/backends/flashinfer.py).
  - <<: *flashinfer
    when: [gpu, decoder, flashinfer-attention]
    unless: [sinks]
    gain: {stream: 0.08, throughput: 0.08, agents: 0.4}
    source: >-
      Qwen3.5-122B makes 28.3 tokens/s with it, and 24.0 without (albond/DGX_Spark_Qwen3.5-122B-A10B-AR-INT4).
  - name: triton-attention
    dimension: attention
    description: Triton's attention
    when: [gpu, decoder, plain-attention]
    flags: {attention-backend: triton_attn}
    gain: {stream: 0.02, throughput: 0.01, agents: 0}
    source: On an H200 it decodes a short prompt's answer a little faster, and reads a long prompt far more slowly.

  - name: triton-experts
    dimension: experts
    description: Triton's kernels for the experts
    when: [gpu, recent, free-experts, plain-experts]
    flags: {moe-backend: triton}
    gain: {stream: 0.05, throughput: 0.03}
    source: vLLM takes FlashInfer's CUTLASS kernels on a GB10, and found Triton's faster on Hopper.
  - &marlin
    name: marlin-experts
    dimension: experts
    description: Marlin's kernels for the experts
    when: [gpu, recent, free-experts, marlin, nvfp4-experts]
    flags: {moe-backend: marlin}
    gain: {stream: 0.09, throughput: 0.04}
    source: >-
      Most NVFP4 recipes for a Spark that name a back end name it. vLLM's choice is reported slow there
      (flashinfer#3013).
  - <<: *marlin
    when: [gpu, recent, free-experts, marlin, fp8-experts]
    gain: {stream: 0.025, throughput: 0.01}
    source: It need not quantize the activations, as Triton's kernels must. No figure from a Spark is known.
  - &b12x
    name: b12x-experts
    dimension: experts
    description: FlashInfer's GB10 kernels for the experts
    when: [gpu, recent, free-experts, unclamped-experts, nvfp4-experts]
    unless: [expert-parallel]
    flags: {moe-backend: flashinfer_b12x}
    gain: {stream: 0.05, throughput: 0.06}
    source: An RTX 5070 Ti pair made 196 tokens/s with them, and 181 with Marlin in another release (vllm#49476).
  # They cut the activations of such a checkpoint to 4 bits.
  - <<: *b12x
    when: [gpu, recent, free-experts, unclamped-experts, nvfp4a16-experts, lossy]

  - name: graphs
    dimension: graphs
    description: CUDA graphs in place of the recipe's eager mode
    when: [gpu, recent, eager-recipe]
    flags: {enforce-eager: null}
    gain: {stream: 0.3, throughput: 0.15}
    source: On two Sparks, owners report 55 tokens/s for gpt-oss-120b with them, and 26 without.
  - name: graphs
    dimension: graphs
    description: whole CUDA graphs for decoding
    when: [gpu, recent, fewer-graphs]
    flags: {compilation-config: {cudagraph_mode: FULL_AND_PIECEWISE}}
    gain: {stream: 0.06, throughput: 0.03}
    source: It is vLLM's default, which a recipe for an earlier release may have had to turn off.
  # One stream has a graph of its exact size anyway, and never shares a batch with a prefill.
  - name: fine-graphs
    dimension: graphs
    description: a CUDA graph for each batch of up to 32 tokens
    when: [gpu, recent, usual-graphs, small-batches]
    unless: [own-graph-sizes, performance-mode]
    flags: {performance-mode: interactivity}
    gain: {throughput: 0.012}
    source: vLLM otherwise pads a batch of over 4 tokens to a multiple of 8 (vllm/config/vllm.py).
  - name: full-graphs
    dimension: graphs
    description: whole CUDA graphs for prefill too
    when: [gpu, recent, decoder, usual-graphs, plain-attention, triton-attention]
    unless: [state-layers]
    flags: {compilation-config: {cudagraph_mode: FULL}}
    gain: {throughput: 0.005}
    source: Triton's attention allows them. They spare launches only in steps that hold a short prefill.

  - name: batch-8192
    dimension: batch
    description: batches of 8192 tokens
    raises: {max-num-batched-tokens: 8192}
    gain: {throughput: 0.045, agents: 0.15}
    source: It is the commonest size in recipes for a Spark, where vLLM's default is 2048.

  - name: batch-16384
    dimension: batch
    description: batches of 16384 tokens
    when: [gpu, experts]
    raises: {max-num-batched-tokens: 16384}
    gain: {agents: 0.04}
    source: Each step of a prefill reads all experts, however few tokens it has.

  - name: fine-prefixes
    dimension: prefixes
    description: hits in the prefix cache that end within a block
    when: [gpu, state-layers, fine-prefixes]
    flags: {prefix-match-unit: 16, enable-mamba-shared-prefix-checkpoint: true}
    gain: {agents: 0.05}
    source: A hybrid's block has some 2000 tokens. eugr/spark-vllm-docker has both flags for Nemotron 3.5.

  - name: more-sequences
    dimension: sequences
    description: room for all requests at once
    raises: {max-num-seqs: concurrency}
    gain: {throughput: 0.5}
    source: Many recipes allow 2 to 10 sequences, and further requests wait.

  # The plan takes Ray wherever the cabling allows it, so there is no entry for Ray.
  - name: native-executor
    dimension: executor
    description: vLLM's own executor in place of Ray
    when: [free-executor]
    executor: native
    gain: {stream: 0.01, throughput: 0.01}
    source: Both pass a step through the same queues (vllm/v1/executor/ray_executor_v2.py). Ray's daemons cost CPU.

  - name: tensor-parallel
    dimension: split
    description: tensor parallelism in place of pipeline stages
    tensor: more
    gain: {stream: 0.5, throughput: 0.2}
    source: Two Sparks were 2.09 times as fast as one with it, and 1.08 times in a pipeline (unslothai/unsloth#10280).
  - &pipeline
    name: pipeline
    dimension: split
    description: pipeline stages in place of tensor parallelism
    when: [gpu]
    tensor: less
    gain: {throughput: 0.02}
    source: Stages take turns on one stream. With many, they work at once, and need no all-reduce in each layer.
  - <<: *pipeline
    when: []
    gain: {stream: 0.08, throughput: 0.08}
    source: CPUs all-reduce over TCP, twice in each layer.

  - name: fp8-cache
    dimension: cache
    description: an FP8 KV cache
    when: [gpu, recent, lossy, decoder, wide-cache]
    flags: {kv-cache-dtype: fp8}
    gain: {stream: 0.02, throughput: 0.05, agents: 0.08}
    source: It halves what attention reads. Most recipes for a Spark have it.
