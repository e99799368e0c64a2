---
argument_specs:
  main:
    short_description: Make one vLLM release on the leader and install it on every node
    description:
      - Takes vLLM from a release's wheels, or compiles it from a git ref, once, on the leader.
      - Every node installs the same files without a network and verifies them. It loads the kernels that the models
        need, and imports their code. Only then does the release become current.
      - It then proves the fabric with an all-reduce, as C(spark_fabric_proof) says.
      - A release is named by its inputs and stands beside the earlier ones, so going back rebuilds nothing.
      - Wherever the value is V(auto), the profile decides.
    options:
      vllm_build_profile:
        type: str
        default: release
        description:
          - V(release) takes locked wheels, of the newest vLLM whose kernels the driver runs and which has the model.
            V(legacy) compiles v0.16.0 on torch 2.9.1. V(modern) compiles v0.19.0 on torch 2.12.0.
      vllm_build_version:
        type: str
        default: auto
        description:
          - The vLLM release, such as V(0.34.0). A source profile builds its tag.
          - Beside O(vllm_build_ref), it only says which release the ref is nearest to, so that the serve flags suit it.
      vllm_build_repo:
        type: str
        default: auto
        description:
          - A git URL, or the absolute path of a checkout on the leader. Setting it asks for a source build.
          - A checkout is only read, and only what is committed in it is built.
      vllm_build_ref:
        type: str
        default: auto
        description:
          - The tag, branch, commit or ref (V(refs/pull/123/head)) to compile. Setting it asks for a source build.
      vllm_build_update:
        type: bool
        default: false
        description: >-
          Check whether the branch or the nightly torch has moved, and make a new release if so. Otherwise both stay at
          the version that was found first.
      vllm_build_patches:
        type: list
        elements: str
        default: []
        description:
          - Patch files on the controller, applied in order with C(git apply). Setting it asks for a source build.
          - A relative path starts at the folder that Ansible runs in.
      vllm_build_torch:
        type: str
        default: auto
        description:
          - The torch version of a source build, such as V(2.12.0), or V(nightly).
          - Where the profile names none, it is the version that vLLM's tree declares.
      vllm_build_torchvision:
        type: str
        default: auto
        description: The torchvision version of a source build. V(auto) is the one that goes with torch.
      vllm_build_torchaudio:
        type: str
        default: auto
        description: The torchaudio version of a source build. V(auto) is the one that goes with torch.
      vllm_build_torch_index:
        type: str
        default: auto
        description:
          - The index that a source build takes torch from. V(auto) is PyTorch's own for CUDA 13.0, or for the CPU.
          - V(default) is the index that every other package comes from.
      vllm_build_triton:
        type: str
        default: auto
        description: >-
          The Triton to install in place of the one that torch asks for. A version, or V(latest). V(auto) and V(keep)
          leave torch's own.
      vllm_build_nccl:
        type: str
        default: auto
        description: >-
          The NCCL to install in place of the one that torch asks for. A version, V(latest), or V(keep) for torch's own.
          V(auto) replaces an NCCL older than 2.30.4, which stalls across nodes.
      vllm_build_ray:
        type: str
        default: auto
        description: The Ray version, 2.52.0 or later.
      vllm_build_packages:
        type: list
        elements: str
        default: []
        description: >-
          More Python requirements for the release, such as V(vllm[audio]) or V(flash-linear-attention==0.4.1).
      vllm_build_overrides:
        type: list
        elements: str
        default: []
        description: Requirements that win over the bounds of vLLM and of the profile, such as V(transformers==5.6.0).
      vllm_build_exclude:
        type: list
        elements: str
        default: []
        description: Names of Python packages to leave out, whatever asks for them.
      vllm_build_resolve_before:
        type: str
        default: auto
        description:
          - A date, such as V(2026-03-15). Dependencies published after it are ignored, so an old vLLM gets packages of
            its time.
          - V(none) takes the newest. A mirror that gives no upload dates needs that.
      vllm_build_requirements:
        type: list
        elements: str
        default: []
        description: >-
          Python requirements of the compile alone. They add to the tree's build requirements, and win over them.
      vllm_build_env:
        type: dict
        default: {}
        description: Environment variables of the compile, such as E(TORCH_CUDA_ARCH_LIST) or E(CMAKE_ARGS).
      vllm_build_apt_packages:
        type: list
        elements: str
        default: []
        description: More apt packages, installed on every node, for what the compile links against.
      vllm_build_jobs:
        type: int
        default: 0
        description: Compile jobs at once. V(0) sizes them by the leader's free memory and cores.
      vllm_build_keep:
        type: int
        default: 3
        description:
          - How many releases stay when a new one becomes current.
          - The current one, the previous one, and any that a stored set-up of the server uses always stay.
