---
# yamllint disable rule:line-length
# Model-written logs in the wording of the programs that print them.
failing:
  mamba-cache-blocks:
    - "ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (117). Each decode sequence requires one"
  flag-refused:
    - "vllm: error: unrecognized arguments: --max-num-seq-len 4"
    - "vllm serve: error: argument --dtype: invalid choice: 'fp16'"
    - "KeyError: 'invalid tool call parser: qwen (chose from { hermes,openai })'"
    - "KeyError: 'invalid reasoning parser: qwen (chose from { qwen3 })'"
  nccl-socket-fallback:
    - |
      NCCL INFO NET/IB : No device found.
      NCCL INFO NET/IB : Using [RO]; OOB enp1s0f0np0:192.0.2.1<0>
      NCCL INFO Failed to initialize NET plugin IB
      NCCL INFO Using network Socket
    - |
      NCCL INFO Failed to open libibverbs.so[.1]
      NCCL INFO Channel 00/0 : 1[0] -> 0[0] [receive] via NET/Socket/0
  nccl-no-rdma-device:
    - |
      NCCL INFO NET/IB : No device found.
      plugin/net.cc:402 NCCL WARN Failed to initialize any NET plugin
  gid-index-stale:
    - "NCCL WARN Call to ibv_modify_qp failed with 61 No data available, on dev roceP2p1s0f1:1"
    - "Call to ibv_modify_qp failed with 22 Invalid argument, local GID index 5, local GID ::, remote GID ::ffff:192.0.2.2"
    - "NCCL WARN Call to ibv_modify_qp failed with error Invalid argument"
  qp-peer-unreachable:
    - "Call to ibv_modify_qp failed with 110 Connection timed out, local GID ::ffff:192.0.2.1, remote GID ::ffff:192.0.2.6"
    - "misc/ibvwrap.cc:190 NCCL WARN Call to ibv_modify_qp failed with error Connection timed out errno 110"
  rdma-retry-exceeded:
    - "NET/IB: Got completion from peer 192.0.2.2<51000> with status=12 opcode=0 len=0 vendor err 129 (Send)"
    - "NET/IB: Got completion from peer 192.0.2.2<51000> with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0)"
    - "NET/IB : Got completion with error 12, opcode 1, len 0, vendor err 129"
    - "Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81"
  socket-ifname-missing:
    - "bootstrap.cc:120 NCCL WARN Bootstrap : no socket interface found"
    - "RuntimeError: [enforce fail at device.cc:84] ifa != nullptr. Unable to find address for: enp1s0f1np1"
  gloo-loopback:
    - "RuntimeError: Gloo connectFullMesh failed with [pair.cc:152] timed out connecting"
    - "RuntimeError: [pair.cc:799] connect [127.0.1.1]:41234: Connection refused"
    - "failed to connect, retry=3, local=[127.0.0.1]:4022, remote=[127.0.1.1]:2288, error=SO_ERROR: Connection refused"
  kernel-kho-enomem:
    - "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"
    - |
      CmaTotal:              0 kB
      CmaFree:          131072 kB
  memlock-low:
    - |
      libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.
      NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory
  nccl-arm-deadlock:
    - |
      INFO [pynccl.py:111] vLLM is using nccl==2.28.9
      TimeoutError: RPC call to execute_model timed out.
  ray-node-ip-mismatch:
    - "Error: No available node types can fulfill resource request {'node:192.0.2.1': 0.001, 'GPU': 1.0}. Add suitable node types"
    - "RuntimeError: Every node should have a unique IP address. Got 2 nodes with node ids"
    - "ValueError: Cannot provide a placement group of placement_group_specs=[{'GPU': 1.0, 'node:192.0.2.1': 0.001}] within 1800 seconds."
    - "Waiting for creating a placement group of specs for 10 seconds.\nWaiting for creating a placement group of specs for 30 seconds.\nWaiting for creating a placement group of specs for 70 seconds.\nWaiting for creating a placement group of specs for 150 seconds.\n"
  ray-env-overwrite:
    - "WARNING Overwriting environment variable NCCL_IB_HCA from '=rocep1s0f1' to '=rocep1s0f0'"
  ray-oom-kill:
    - "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory."
    - "1 Workers (tasks / actors) killed due to memory pressure (OOM), 0 Workers crashed due to other reasons"
    - "Memory on the node (IP: 192.0.2.2) was 114.1GB / 119.7GB (0.953), which exceeds the memory usage threshold of 0.95."
  ray-version-mismatch:
    - |
      RuntimeError: Version mismatch: The cluster was started with:
          Ray: 2.61.0
          Python: 3.12.3
  ray-token-missing:
    - "Token authentication is enabled but no authentication token was found. Ensure that the token is available"
    - "RpcError: InvalidAuthToken: the request was refused"
  ray-missing:
    - "bash: line 1: ray: command not found"
    - "ModuleNotFoundError: No module named 'ray'"
  logind-removeipc:
    - "AttributeError: 'ShmRingBuffer' object has no attribute 'shared_memory'"
    - "RuntimeError: could not attach to shared memory psm_1a2b3c"
    - |2
          self._semlock = _multiprocessing.SemLock._rebuild(*state)
                          ^^^^^^^^^^^^^^^^^^^^^^^^
      FileNotFoundError: [Errno 2] No such file or directory
    - "FileNotFoundError: [Errno 2] No such file or directory: '/psm_5c1d09aa'"
    - "    sem_unlink(name)\nFileNotFoundError: [Errno 2] No such file or directory"
  engine-stall:
    - "TimeoutError: RPC call to execute_model timed out."
    - "ray.exceptions.RayChannelTimeoutError: System error: Timed out waiting for object available to read."
    - |
      INFO:     Application startup complete.
      No available shared memory broadcast block found in 60 seconds.
      No available shared memory broadcast block found in 60 seconds.
    - |
      NCCL INFO NCCL version 2.30.7+cuda13.0
      TimeoutError: RPC call to sample_tokens timed out.
  free-memory-startup:
    - "ValueError: Free memory on device cuda:0 (61.2/119.7 GiB) on startup is less than desired GPU memory utilization (0.8, 95.8 GiB)."
    - "Free memory on device cuda:0 (20.0/119.7 GiB) on startup is less than the engine's budget after excluding"
  kv-cache-too-small:
    - "max seq len (131072), (40.0 GiB KV cache is needed, which is larger than the available KV cache memory (9.5 GiB)."
    - "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"
  memory-profiling-assert:
    - "AssertionError: Error in memory profiling. Initial free memory 80.1 GiB, current free memory 84.0 GiB."
  jit-oom:
    - "FAILED: [code=137] fused_moe_120/moe_gemm_kernels_fp4_fp4.cuda.o"
    - "Killed\nninja: build stopped: subcommand failed."
    - "nvcc error   : 'cicc' died due to signal 9 (Kill signal)"
  ptxas-sm121a:
    - "ptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'"
    - "ptxas k.ptx, line 6; error   : PTX .version 8.7 does not support .target sm_121a"
  wrong-cuda-wheel:
    - "OSError: libcudart.so.12: cannot open shared object file: No such file or directory"
    - "ImportError: libtorch_cuda.so: cannot open shared object file: No such file or directory"
    - "RuntimeError: Detected that PyTorch and torchvision were compiled with different CUDA major versions."
  ptx-toolchain-newer:
    - "RuntimeError: CUDA error: the provided PTX was compiled with an unsupported toolchain."
    - "ptxas k.ptx, line 9; fatal   : Unsupported .version 9.1; current version is '9.0'"
  build-undefined-symbol:
    - "ImportError: /opt/venv/vllm/_C.abi3.so: undefined symbol: _ZN3c104cuda9SetDeviceEa"
    - "ImportError: /opt/venv/vllm/_C_stable_libtorch.abi3.so: undefined symbol: torch_list_size"
    - "ImportError: flash_attn_2_cuda.cpython-312-aarch64-linux-gnu.so: undefined symbol: _ZN3c105ErrorC2E"
    - "AttributeError: '_OpNamespace' '_C' object has no attribute 'cutlass_moe_mm'"
  sm121-kernel-gap:
    - "This kernel only supports sm120."
    - "RuntimeError: [FP4 gemm Runner] Failed to run cutlass FP4 gemm on sm120. Error: Error Internal"
    - "RuntimeError: Failed to initialize GEMM: status=7 workspace_size=0"
    - "INFO:     Application startup complete.\nRuntimeError: cutlass_gemm_caller, cutlass_gemm_caller.cuh:61, Error Internal"
    - "error   : Instruction 'cvt with .e2m1x2' not supported on .target 'sm_121'"
  jit-tool-not-on-path:
    - "FileNotFoundError: [Errno 2] No such file or directory: 'ninja'"
    - "/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found"
    - "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
  python-h-missing:
    - "cuda_utils.c:6:10: fatal error: Python.h: No such file or directory"
    - "subprocess.CalledProcessError: Command '['/usr/bin/gcc', '/tmp/tmp1/cuda_utils.c', '-O3']' returned non-zero exit status 1."
  driver-mismatch:
    - "Failed to initialize NVML: Driver/library version mismatch"
    - "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
    - "nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown"
  model-files-bad:
    - "RuntimeError: Cannot find any model weights with `/srv/models/example`"
    - "safetensors_rust.SafetensorError: Error while deserializing header: HeaderTooLarge"
    - "SafetensorError: Error while deserializing header: incomplete metadata, file not fully covered"
    - "huggingface_hub.errors.HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/srv/models/example'."
    - "_pickle.UnpicklingError: invalid load key, 'v'."
  model-arch-unknown:
    - "has model type `gemma4` but Transformers does not recognize this architecture. This could be"
    - "Value error, Model architectures ['ExampleForCausalLM'] are not supported for now. Supported"
    - "ValueError: Tokenizer class TokenizersBackend does not exist or is not currently imported."
  tp-not-divisible:
    - "ValueError: Total number of attention heads (9) must be divisible by tensor parallel size (2)."
    - "AssertionError: 151936 is not divisible by 3"
    - "    assert self.total_num_kv_heads % tp_size == 0\nAssertionError"
    - "ValueError: The output_size of gate's and up's weight = 192 is not divisible by weight quantization block_n = 128."
  harmony-vocab:
    - "openai_harmony.HarmonyError: error downloading or loading vocab file: an underlying IO error occurred"

healthy:
  - "mlx5_core 0000:01:00.0: Detected insufficient power on the PCIe slot (27W)."
  - "NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051)"
  - "NCCL INFO dlvsym failed on mlx5dv_reg_dmabuf_mr - /lib/libmlx5.so: undefined symbol: mlx5dv_reg_dmabuf_mr"
  - "NCCL INFO NET/Plugin: Could not find: libnccl-net.so"
  - "NET/Plugin : dlerror=libnccl-net.so: cannot open shared object file: No such file or directory"
  - "NCCL INFO NET/IB : GPU Direct RDMA Disabled for HCA 0 'rocep1s0f0'"
  - "NCCL INFO NET/IB : Using [0]rocep1s0f0:1/RoCE [RO]; OOB enP7s7:192.0.2.1<0>"
  - "NCCL INFO NCCL version 2.28.9+cuda13.0"
  - "NCCL INFO NCCL_IB_DISABLE set by environment to 1.\nNCCL INFO Using network Socket"
  - "WARNING Tensor parallel size (2) exceeds available GPUs (1)."
  - "Free memory on device (112.3/119.7 GiB) on startup. Desired GPU memory utilization is (0.8, 95.7 GiB)."
  - "Overwriting environment variable LD_LIBRARY_PATH from '/a' to '/b'"
  - "No available shared memory broadcast block found in 60 seconds."
  - "CmaTotal:  131072 kB\nCmaFree:  120000 kB"
  - "RuntimeError: Engine core initialization failed. See root cause above."
  - "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue."
  - "RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)"
  - "WARNING: destroy_process_group() was not called before program exit"
  - "UserWarning: resource_tracker: '/psm_1f': [Errno 2] No such file or directory: '/psm_1f'"
  - "Waiting for creating a placement group of specs for 10 seconds."
  - "The number of vision attention heads is not divisible by the tensor parallel size. Falling back to data parallelism"
  - "Found GPU0 NVIDIA GB10 which is of cuda capability 12.1."
