---
# What vllm_build_profile chooses. A profile with a torch compiles the tag of its version.
# The other takes the wheels of a version in locks/, which the plan chooses.
profiles:
  release:
    ray: 2.61.0  # for a version with no lock
  legacy:
    version: 0.16.0
    ray: 2.54.0
    torch: 2.9.1
    resolve_before: "2026-03-15"
  modern:
    version: 0.19.0
    ray: 2.55.1
    torch: 2.12.0
    overrides: [transformers==5.5.0]
    resolve_before: "2026-06-01"

repo: https://github.com/vllm-project/vllm.git
torch_index: https://download.pytorch.org/whl
first_wheels: 0.20.0  # earlier aarch64 wheels are for CUDA 12
first_ray: 2.52.0  # earlier ones have no token authentication
nccl:
  first_sound: 2.30.4  # earlier ones stall across nodes
  upgrade: 2.30.7

# How each stretch of vLLM's versions is built and served on a GB10. An entry holds until the next one.
# An arch_list needs 12.0, which a GB10 runs. With 12.1a alone, vLLM compiles its FP8 matrix product into a trap.
series:
  - since: 0.0.0
    arch_list: "12.0"
    flags: {enforce-eager: true, attention-backend: triton_attn}
    vision_flags: {mm-encoder-attn-backend: torch_sdpa}
  - since: 0.17.0
    arch_list: "12.0"
    flags: {enforce-eager: true, attention-backend: triton_attn}
    vision_flags: {mm-encoder-attn-backend: triton_attn}
  # vLLM would take FlashAttention 2, which the driver must compile for a GB10. That takes minutes, or is refused.
  - <<: &triton
      flags: {attention-backend: triton_attn}
      vision_flags: {mm-encoder-attn-backend: triton_attn}
    since: 0.20.0
    arch_list: "12.0"
  - <<: *triton
    since: 0.21.0
    arch_list: 12.0 12.1
  - <<: *triton
    since: 0.32.0
    arch_list: 12.0 12.1
    fast_loader: instanttensor

# What goes with each torch. torchaudio does not say so in its metadata.
companions:
  2.9.1: {torchvision: 0.24.1, torchaudio: 2.9.1}
  2.10.0: {torchvision: 0.25.0, torchaudio: 2.10.0}
  2.11.0: {torchvision: 0.26.0, torchaudio: 2.11.0}
  2.12.0: {torchvision: 0.27.0, torchaudio: 2.11.0}
  2.13.0: {torchvision: 0.28.0, torchaudio: 2.11.0}
  2.14.0: {torchvision: 0.29.2, torchaudio: 2.11.1}

# Pairs that do not compile. A nightly counts as newer than any version.
refused:
  - vllm_below: 0.20.0
    torch_since: 2.14.0
    why: that torch needs C++20, and this vLLM compiles as C++17
