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
    - "vllm: error: ambiguous option: --max-num could match --max-num-seqs, --max-num-batched-tokens"
    - "vllm serve: error: Invalid JSON format for --lora-modules: {a"
    - "api_server.py: error: argument --port: expected one argument"
    - "__main__.py: error: unrecognized arguments: --swap 4"
    - "KeyError: \"Reasoning parser 'think_v9' not found. Available parsers: qwen3\""
    - "TypeError: Error: --enable-auto-tool-choice requires --tool-call-parser"
    - "ValueError: Unknown attention backend: 'FLASH'. Valid options are: FLASH_ATTN"
    - "ValueError: Unrecognized distributed executor backend mpi. Supported values are"
    - "ValueError: Load format `quick` is not supported"
    - "Value error, Quantization method specified in the model config (fp8) does not match the quantization method specified in the `quantization` argument (awq)."
    - "ValueError: With `vllm serve`, you should provide the model as a positional argument or in a config file"
    - "TypeError: SpeculativeConfig.__init__() got an unexpected keyword argument 'tokens'"
    - "Value error, User-specified max_model_len (900000) is greater than the derived max_model_len (max_position_embeddings=4096"
    - "ValidationError: 1 validation error for ModelConfig\nruner\n  Unexpected keyword argument [type=unexpected_keyword_argument, input_value='x']"
    - "ValidationError: 2 validation errors for CacheConfig\ngpu_memory_utilization\n  Input should be less than or equal to 1"
    - "ValidationError: 1 validation error for SpeculativeConfig\n  Value error, num_speculative_tokens must be provided"
    - "ValidationError: 1 validation error for VllmConfig\n  Value error, torch.float32 is not supported for quantization method awq."
  fast-loader-memory:
    - "RuntimeError: buffer_size (2147483648 B) exceeds device memory budget (805306368 B)"
    - "RuntimeError: Device memory budget (4194304 B) is too small for one I/O operation; at least 16777216 B is required"
    - "RuntimeError: cudaMalloc(&this->device_buffer, this->buffer_size) failed: CUDA error: out of memory"
    - "RuntimeError: Failed to allocate host buffer: Cannot allocate memory"
  cuda-out-of-memory:
    - "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.00 GiB. GPU 0 has a total capacity of 119.70 GiB"
    - "torch.cuda.OutOfMemoryError: Allocation on device 0 would exceed allowed memory. (out of memory)"
    - "RuntimeError: Worker failed with error 'CUDA out of memory. Tried to allocate 64.00 MiB."
    - "RuntimeError: CUDA out of memory occurred when warming up sampler with 256 dummy requests."
    - "torch.AcceleratorError: CUDA error: out of memory"
    - "CUDA Error: out of memory at csrc/cumem_allocator.cpp:62"
    - "RuntimeError: cuda runtime error (2) : out of memory at CachingHostAllocator.cpp:300"
    - "RuntimeError: Triton Error [CUDA]: out of memory"
    - "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
    - "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"
    - "RuntimeError: CUDA driver error (csrc/jit/handle.hpp:90): 2 (CUDA_ERROR_OUT_OF_MEMORY, out of memory)"
    - "RuntimeError: BatchPrefillWithPagedKVCache failed with error out of memory"
    - "Search for `cudaErrorMemoryAllocation' in the runtime's documentation"
    - "include/alloc.h:200 NCCL WARN Cuda failure 2 'out of memory'"
    - "include/alloc.h:210 NCCL WARN Failed to CUDA calloc async 4096 bytes"
    - "Failed to load model - not enough GPU memory. Try lowering --gpu-memory-utilization"
  cuda-kernel-fault:
    - "torch.AcceleratorError: CUDA error: an illegal instruction was encountered"
    - "RuntimeError: Triton Error [CUDA]: an illegal memory access was encountered"
    - "[rank1]:[W1201 10:00:00.1 CUDAGuardImpl.h:120] Warning: CUDA warning: unspecified launch failure (function destroyEvent)"
    - "  what():  CUDA error: misaligned address"
    - "RuntimeError: Triton Error [CUDA]: misaligned address"
    - "RuntimeError: CUDA error: invalid program counter"
    - "RuntimeError: CUDA error: device-side assert triggered"
    - "RuntimeError: launch returned cudaErrorLaunchFailure"
    - "RuntimeError: CUDA driver error (csrc/apis/runtime_utils.hpp:140): 700 (CUDA_ERROR_ILLEGAL_ADDRESS)"
    - "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasGemmEx(handle)`"
    - "NVRM: Xid (PCI:000f:01:00): 13, Graphics SM Warp Exception on (GPC 0, TPC 1, SM 0): Illegal Instruction Parameter"
  deepgemm-unsupported:
    - "RuntimeError: Assertion error (csrc/apis/attention.hpp:200): Unsupported architecture"
    - "RuntimeError: Assertion error (csrc/apis/layout.hpp:61): Unknown SF transformation"
    - "RuntimeError: Failed: Assertion error csrc/utils/layout.hpp:50 'Unknown recipe'"
    - "RuntimeError: Assertion error (csrc/apis/mega.hpp:80): arch_major == 10"
    - "RuntimeError: Assertion error (/build/deepgemm-src/csrc/utils/layout.hpp:40): t.dim() == N"
    - "RuntimeError: CUDA driver error (csrc/jit/handle.hpp:130): 200 (CUDA_ERROR_INVALID_IMAGE, device kernel image is invalid)"
    - "RuntimeError: CUDA driver error (csrc/jit/handle.hpp:130): 209 (CUDA_ERROR_NO_BINARY_FOR_GPU, no kernel image is available for execution on the device)"
    - "  File \"vllm/utils/deep_gemm.py\", line 400, in fp8_gemm_nt\nRuntimeError: CUDA error: device kernel image is invalid"
    - "RuntimeError: DeepGEMM backend is unavailable in the current vLLM environment, or the"
    - "RuntimeError: Sparse Attention Indexer CUDA op requires DeepGEMM to be installed."
    - "NotImplementedError: DeepGEMM MegaMoE requires SM90 or SM100 GPUs."
  attention-backend-none:
    - "ValueError: No valid attention backend found for cuda with AttentionSelectorConfig(head_size=512). Reasons: {}"
    - "ValueError: No valid MLA prefill backend found with MLAPrefillSelectorConfig(dtype=torch.float32)."
    - "ValueError: Selected backend AttentionBackendEnum.FLASH_ATTN is not valid for this configuration. Reason: ['sink setting not supported']"
    - "ValueError: Head size 72 is not supported by FlashInfer. Supported head sizes are: [64, 128, 256]."
  triton-shared-memory:
    - "triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 101376."
    - "RuntimeError: Worker failed with error 'out of resource: shared memory, Required: 114688, Hardware limit: 101376."
    - "torch._inductor.exc.InductorError: RuntimeError: No valid triton configs. OutOfMemoryError: out of resource: triton_tem_fused_0 Required: 163840"
    - "RuntimeError: No valid triton configs. OutOfResources: out of resource: shared memory, Required: 163840"
  rank-never-joined:
    - "torch.distributed.DistStoreError: Timed out after 301 seconds waiting for clients. 3/4 clients joined."
    - "RuntimeError: Timed out initializing process group in store based barrier on rank: 0"
    - "torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError"
    - "torch.distributed.DistStoreError: wait timeout after 300000ms, keys: /default_pg/0//cpu//0/1"
    - "store->get('0') got error: wait timeout after 300000ms, keys: /0"
    - "torch.distributed.DistStoreError: Socket Timeout"
    - "[c10d] waitForInput: socket SocketImpl(fd=30, addr=[192.0.2.2]:40000, remote=[192.0.2.1]:29500) timed out after 300000ms"
    - "torch.distributed.DistNetworkError: The client socket has timed out after 300000ms while trying to connect to (192.0.2.1, 29500)."
    - "[E socket.cpp:900] [c10d] The client socket has timed out after 300s while trying to connect to (192.0.2.1, 29500)."
    - "[c10d] The client socket has failed to connect to any network address of (spark-01, 29500)."
    - "[c10d] TCP client failed to connect/validate to host 192.0.2.1:29500 - timed out (try=1, timeout=300000ms)"
    - "RendezvousConnectionError: The connection to the C10d store has failed. See inner exception for details."
    - "RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:80] Timed out waiting 300000ms for recv operation to complete"
    - "RuntimeError: [gloo/transport/tcp/pair.h:300] Connect timeout [192.0.2.2]:41000"
    - "RuntimeError: [Rank 0]: Ranks 1 failed to pass monitoredBarrier in 60000 ms"
    - "RuntimeError: Barrier timed out after 30.00 seconds"
    - "TimeoutError: Timed out waiting for engine core processes to start. This is often caused by slow weight loading"
    - "RuntimeError: Did not receive response from front-end process within 5 minutes"
  chat-template-missing:
    - "ValueError: The supplied chat template string (tools.jinja) appears path-like, but doesn't exist!"
    - "ValueError: The supplied chat template (tools.jinja) looks like a file path, but it failed to be opened. Reason: [Errno 13]"
    - "FileNotFoundError: the supplied chat template path doesn't exist"
  remote-code-needed:
    - "ValidationError: 1 validation error for ModelConfig\n  Value error, The repository /srv/models/example contains custom code which must be executed to correctly load the model."
    - "ValidationError: 1 validation error for SpeculativeConfig\n  Value error, The repository example/draft references custom code contained in example/base which"
    - "ValueError: Loading example/model requires you to execute the configuration file in that repo on your local machine."
    - "Please pass the argument `trust_remote_code=True` to allow custom code to be run."
    - "Do you wish to run the custom code? [y/N]"
    - "RuntimeError: Failed to load the processor. If the processor is a custom processor, consider setting `trust_remote_code=True` in LLM"
  weights-unknown-tensor:
    - "KeyError: 'layers.3.mlp.experts.w13_weight.7.qzeros'"
    - "KeyError: 'visual.merger.linear_fc1.weight_scale_inv'"
    - "KeyError: 'model.language_model.layers.11.self_attn.k_scale'"
    - "KeyError: 'model.layers.2.mlp.down_proj.weight'"
    - "KeyError: 'lm_head.scales'"
    - "    param = params_dict[name]\n            ~~~~~~~~~~~^^^^^^\nKeyError: 'blocks.4.proj.codebook'"
    - "ValueError: There is no module or parameter named 'lm_head.input_scale' in ExampleForCausalLM."
    - "AttributeError: Layer layers.1.mlp.experts has no parameter 'w2_qweight' for checkpoint weight 'experts.0.down_proj.qweight'"
  multimodal-batch-small:
    - "ValueError: Chunked MM input disabled but max_tokens_per_mm_item (4096) is larger than max_num_batched_tokens (1024)."
    - "The decoder prompt contains a(n) video item with 30000 embedding tokens, which exceeds the pre-allocated encoder cache size 16384."
  libcuda-not-linked:
    - "/usr/bin/ld: cannot find -lcuda: No such file or directory"
    - "/usr/bin/ld: cannot find -l:libcuda.so.1\nsubprocess.CalledProcessError: Command '['/usr/bin/gcc', '/tmp/tmp1/cuda_utils.c']' returned non-zero exit status 1."
    - "ld.lld: error: unable to find library -l:libcuda.so.1"
    - "AssertionError: libcuda.so cannot found!"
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
    - "Loading weights took 80.00 seconds\nRuntimeError: Timed out waiting 300000ms for send operation to complete"
  free-memory-startup:
    - "ValueError: Free memory on device cuda:0 (61.2/119.7 GiB) on startup is less than desired GPU memory utilization (0.8, 95.8 GiB)."
    - "Free memory on device cuda:0 (20.0/119.7 GiB) on startup is less than the engine's budget after excluding"
  kv-cache-too-small:
    - "max seq len (131072), (40.0 GiB KV cache is needed, which is larger than the available KV cache memory (9.5 GiB)."
    - "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`"
    - "ValueError: Cannot auto-fit max_model_len: not enough GPU memory available to serve even a single token."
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
    - "  File \"qwen_gdn_linear_attn.py\", line 600, in fi_chunk_gated_delta_rule\nRuntimeError: launch failed"
    - "  File \"flashinfer/gdn_kernels/delta_rule_dsl/delta_rule_sm120.py\", line 90, in run\nDSLRuntimeError: no way"
    - "  File \"topk_topp_sampler.py\", line 380, in flashinfer_sample\nRuntimeError: Ninja build failed."
    - "FAILED: [code=1] sampling/csrc_sampling.cuda.o"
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
    - "ValueError: Invalid safetensors file 'model.safetensors': file size 135 B is smaller than the metadata header size"
  model-arch-unknown:
    - "has model type `gemma4` but Transformers does not recognize this architecture. This could be"
    - "Value error, Model architectures ['ExampleForCausalLM'] are not supported for now. Supported"
    - "ValueError: Tokenizer class TokenizersBackend does not exist or is not currently imported."
    - "ValueError: Tokenizer class TokenizersBackend does not exist\nRuntimeError: Failed to load the tokenizer. If it is custom, consider setting `trust_remote_code=True` in LLM"
  tp-not-divisible:
    - "ValueError: Total number of attention heads (9) must be divisible by tensor parallel size (2)."
    - "1 validation error for VllmConfig\n  Value error, Total number of attention heads (64) must be divisible by tensor parallel size (3)."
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
  - "flashinfer.jit: [Autotuner]: OOM detected, falling back to default tactic"
  - "[W1201 10:00:00.1 CUDACachingAllocator.cpp:3900] memory allocation failed with OOM on device 0 while trying to allocate 2097152 bytes"
  - "CUDA graphs can take additional memory. If you are running out of memory, consider decreasing `gpu_memory_utilization`"
  - "Autotuning failed with out of resource: shared memory, Required: 131072, Hardware limit: 101376."
  - "Runtime error during autotuning:\nNo valid triton configs. OutOfResources: out of resource: shared memory, Required: 131072\nIgnoring this choice."
  - "Runtime error during autotuning:\nout of resource: shared memory, Required: 131072\nIgnoring this choice."
  - "No valid triton configs. OutOfMemoryError: out of resource: triton_mm Required: 196608 Hardware limit: 101376"
  - "Some attention backends are not valid for cuda with AttentionSelectorConfig(has_sink=True). Reasons: {FLASH_ATTN: []}."
  - "DeepGEMM E8M0 disabled: DeepGEMM not supported on this system."
  - "RuntimeWarning: Shrink io_depth from 512 to 64 due to memory limit."
  - "Device memory budget: 8589934592 bytes"
  - "The argument `trust_remote_code` is to be used with Auto classes. It has no effect here and is ignored."
  - "Initializing a V1 LLM engine with config: trust_remote_code=False, quantization=fp8"
  - "Raising max_num_batched_tokens from 2048 to 2496 to accommodate 'video' input"
  - "[c10d] The client socket has failed to connect to [localhost]:29500 (errno: 97 - Address family not supported by protocol)."
  - "[c10d] The server socket on [192.0.2.1]:29500 has timed out, will retry."

# Errors that somebody caught, as their level shows.
warnings:
  - "WARNING 12-01 10:00:00 [gdn.py:1800] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 256.00 MiB."
  - "WARNING 12-01 10:00:00 [gdn.py:1800] triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 131072"
  - "[rank0]:W1201 10:00:00.000 91 select_algorithm.py:5300] RuntimeError: No valid triton configs. OutOfMemoryError: out of resource: triton_mm"
  - "DEBUG 12-01 10:00:00 [selector.py:90] No valid attention backend for the draft, trying the target's"
  - "2026-12-01 10:00:00,100 - WARNING - autotuner.py:490 - [Autotuner]: Skipping tactic 4, due to failure while profiling: Failed to initialize cutlass TMA WS grouped gemm"
  - "WARNING 12-01 10:00:00 [model.py:2900] User-specified max_model_len (900000) is greater than the derived max_model_len"
  - "WARNING 12-01 10:00:00 [runner.py:70] Halving the batch and trying again after\n    CUDA out of memory"

# Failures of no known kind, which resemble one.
unknown:
  - "Illegal instruction (core dumped)"
  - "/usr/bin/ld: cannot find -lcudart: No such file or directory"
  - "KeyError: 'cmpl-1'"
  - "KeyError: 'weight_map'"
  - "KeyError: 'rope_type'\n    self.load_weights(model, calculate_kv_scales)"
  - "KeyError: 'model.layers.20.self_attn.attn'"
  - "pip: error: unrecognized arguments: --fast"
  - "ValidationError: 1 validation error for ChatCompletionRequest\nmessages\n  Input should be a valid list [type=list_type]"
  - "ValidationError: 1 validation error for ModelConfig\n  Value error, Expecting value: line 1 column 1 (char 0) [type=value_error]"
  - "ValidationError: 1 validation error for VllmConfig\n  Value error, No model architectures are specified"
  - "torch.distributed.DistNetworkError: The server socket has failed to listen on any local network address. name: EADDRINUSE"
  - "RuntimeError: Triton Error [CUDA]: device kernel image is invalid"
  - "Loading weights took 900.00 seconds\nTimeoutError: Timed out waiting for engine core processes to start."
