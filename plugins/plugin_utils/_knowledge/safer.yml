---
# What a first start may try in place of one of the planner's own choices, in this order.
#
#   when        the traits that must hold, from safer.py
#   flag        it is offered if the owner has not named this, and the planner has given it the value `planned`,
#               which is true for any
#   speedup     in place of `planned`: the planner has taken that speedup of families.yml
#   instead     the flag's new value: true or false for a switch, null to leave it out
#   env         variables, where the owner has not set them
#   signs       it is taken if the error shows one of these
#   begins_at   or else if vLLM has logged one of these, and not yet `ends_at`
#   cures       wrong answers log no error. Each such flaw has its turns, and takes all choices of a turn at once
- name: fast-loader
  description: without the fast loader
  when: [gpu]
  flag: load-format
  planned: instanttensor
  instead: null
  signs: [instanttensor]
  begins_at: [Starting to load model, Loading model from scratch]
  ends_at: Loading weights took
  cures: {answers-not-finite: 2, answers-flat: 2}

- name: batch
  description: with vLLM's own batch size
  when: [gpu]
  flag: max-num-batched-tokens
  speedup: batch
  instead: null
  signs: [out of memory, kv cache is needed, no available memory for the cache]

# The next three run other code on a GB10 than on any card that has been tested. Their errors can come from inside a
# graph, so they go before the choices that a graph's name is a sign for.
- name: gdn-prefill
  description: with Triton's prefill for the linear attention in place of FlashInfer's
  when: [gpu, recent, gdn]
  flag: gdn-prefill-backend
  planned: null
  instead: triton
  signs: [delta_rule, gdn_prefill]
  # vLLM only warns when this kernel fails its warm-up.
  begins_at: [First inference may OOM due to autotuner]
  cures: &kernels {answers-not-finite: 2, answers-flat: 2, answers-inconsistent: 2}

- name: linear
  description: with Triton's kernels for FP8 in place of CUTLASS's
  when: [gpu, recent, block-fp8]
  flag: linear-backend
  planned: null
  instead: triton
  signs: [cutlass_scaled_mm, cutlass_gemm]
  cures: *kernels

- name: sampler
  description: with vLLM's own sampler in place of FlashInfer's
  when: [gpu, recent, generates]
  env: {VLLM_USE_FLASHINFER_SAMPLER: "0"}
  signs: [flashinfer_sample, flashinfer/sampling.py, sampling.cu, cached_ops/sampling]

# vLLM tries the driver's calls for that first, but no test has run them on a GB10's shared memory.
- name: extensible-cache
  description: with a KV cache that is allocated in one piece
  when: [gpu, extensible-cache]
  flag: enable-extensible-kv-cache
  planned: null
  instead: false
  signs: [extensible_kv_cache.py, extensible_tensor.py, vmm_driver.py]

# Its compile comes after the weights, and shows in the signs even if it only stalls or takes the last memory.
- name: triton-attention
  description: with Triton's attention in place of FlashInfer's
  when: [gpu]
  flag: attention-backend
  planned: flashinfer
  instead: triton_attn
  signs: [backends/flashinfer.py, flashinfer/prefill.py, flashinfer/decode.py, cached_ops/batch_, xqa]
  begins_at: [Loading weights took]
  cures: *kernels

- name: checkpoints
  description: with vLLM's own choice of what the prefix cache keeps
  when: [generates]
  flag: prefix-cache-retention-interval
  planned: true
  instead: null
  signs: [prefix_cache_retention_interval (]

# Before eager mode, and for its signs too: graphs gain more than drafts, and drafts add graphs of their own.
# Its stage has the draft's loading, the warm-up and the proof, so it also takes a stall or a crash that names nothing.
- name: speculation
  description: without speculative decoding
  when: [gpu]
  flag: speculative-config
  speedup: mtp
  instead: null
  signs:
    - speculat
    - spec_decode
    - rejection_sampl
    - mtp.
    - cudagraph
    - cuda_graph
    - cuda graph
    - stream is capturing
    - _dynamo
    - _inductor
  begins_at: [Loading weights took]
  cures: {answers-not-finite: 1, answers-flat: 1, answers-inconsistent: 1}

- name: attention
  description: with FlashInfer's attention in place of Triton's
  when: [gpu, decoder]  # neither this back end nor the next has cross-attention
  flag: attention-backend
  planned: triton_attn
  instead: flashinfer
  signs: [triton_attn, triton_unified_attention]
  cures: &costly {answers-not-finite: 3, answers-flat: 3, answers-inconsistent: 3}

- name: flex-attention
  description: with PyTorch's FlexAttention in place of Triton's
  when: [gpu, encoder]
  flag: attention-backend
  planned: triton_attn
  instead: flex_attention
  signs: [triton_attn, triton_prefill_attention]

- name: encoder-attention
  description: with PyTorch's attention for images in place of Triton's
  when: [gpu]
  flag: mm-encoder-attn-backend
  planned: triton_attn
  instead: torch_sdpa
  signs: [vit_attn, triton_prefill_attention, mm_encoder_attention]

- name: experts
  description: with Triton's kernels for the experts
  when: [gpu, recent, triton-experts]
  flag: moe-backend
  planned: null
  instead: triton
  signs: [fused_moe, cutlass_moe, trtllm]
  cures: *kernels

- name: cuda-graphs
  description: in eager mode, without compilation or CUDA graphs
  when: []
  flag: enforce-eager
  planned: null
  instead: true
  # The flag leaves some functions compiled, such as one for logprobs. TORCH_COMPILE_DISABLE makes others raise.
  env: {TORCHDYNAMO_DISABLE: "1"}
  signs: [cudagraph, cuda_graph, cuda graph, stream is capturing, _dynamo, _inductor]
  begins_at: [Loading weights took]
  cures: *costly

- name: prefix-cache
  description: without the prefix cache
  when: [generates]
  flag: enable-prefix-caching
  planned: null
  instead: false
  cures: {answers-inconsistent: 4}
