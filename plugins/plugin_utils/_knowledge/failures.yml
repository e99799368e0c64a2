---
# The failure kinds. Their ids are public and stable. docs/troubleshooting.md is generated from this file.
#
# rank: cause (the default), suspect (harmful, but a start can survive it) or symptom (follows from something else).
# follows: kinds that bring this one about, so that it is left out below them.
# prevented, detected: what the collection does about the kind before any log shows it.
# needs_hardware: what no test can show without a Spark.
# signs: any one of them shows the kind in a log. A sign is a phrase (scan.py has the syntax), or a mapping:
#   phrase      the line that serves as evidence
#   also        one of these phrases must be in the log too
#   times       how often the phrase must stand
#   cleared_by  the phrase counts only after the last of these
#   below       the phrase's number must be a lower version than this
#   rising      its second number must be above its first
#   with_kind   that kind must be in the log too
#   without     none of these phrases may be in the log
#   except_in   the phrase does not count where it is part of one of these
#   except_in_warnings
#               nor in a message that is logged as a warning, since somebody caught that error
#   is_fallback the phrase has other causes too, and counts only if the log shows no cause more surely

- id: cx7-absent
  cause: The node lists no RDMA device. A Spark powers its ConnectX-7 card off while no cable is plugged in.
  fix: Plug the QSFP cable in at both ends, then reboot the node.
  detected: The plan refuses a cluster in which a node has no RDMA device.
  needs_hardware: The card leaving and joining the PCI bus.

- id: cx7-degraded-13g
  cause: >-
    A rail reports 200 Gb/s but carries under 30, or its PCIe link has two lanes instead of four.
    This follows plugging the cable into a running Spark.
  fix: Reboot with the cable in. If the rail stays slow, shut down and unplug the power supply for a minute.
  detected: The fabric proof measures each rail, and `roce_check` reads the PCIe width.
  needs_hardware: A real slow card, and the speed of a healthy one.

- id: rail-misaddressed
  cause: One of a cable's two rails has no address, or both share a subnet, so half of the bandwidth goes unused.
  fix: Give each rail a static address in a subnet of its own; `--tags cx7_netplan` does.
  prevented: Each rail gets a subnet of its own.
  detected: "`roce_check` compares the rails' addresses."

- id: fabric-ip-lost
  cause: >-
    A rail has a carrier but no IPv4 address, and so no RoCE v2 GID. An address set by hand does not outlive a reboot.
  fix: Run `--tags cx7_netplan`, which stores the addresses in netplan.
  prevented: Addresses are stored in netplan, and each service start waits for the node's own.
  detected: "`roce_check` looks for an address and a GID on each rail."

- id: firewall-blocks-peer
  cause: The peer answers a ping but no TCP connection gets through, so a firewall stands between the ranks.
  fix: Allow the other nodes on the fabric, for example with `sudo ufw allow in on enp1s0f0np0`, for each rail.
  detected: The fabric proof opens a TCP connection to each peer.

- id: nccl-socket-fallback
  rank: suspect
  cause: >-
    NCCL found no RDMA device and carried on over TCP, which is several times slower. NCCL_IB_HCA names a device
    that this node lacks (a Spark has no mlx5_0), or libibverbs is not installed.
  fix: >-
    Set NCCL_IB_HCA to the devices that `ibdev2netdev` shows as Up on that node, install libibverbs1 and
    ibverbs-providers, and set NCCL_NET=IB so that a fallback is an error.
  prevented: Each node gets its own devices, matched exactly, and `NCCL_NET=IB`.
  detected: "`nccl_check` tests the names against the devices, and reads which transport a real collective took."
  signs:
    - phrase: "NET/IB : No device found"
      also: &socket [Using network Socket, via NET/Socket/]
    - phrase: Failed to open libibverbs.so
      also: *socket

- id: nccl-no-rdma-device
  cause: >-
    NCCL was told to use RDMA and found no device for it. NCCL_IB_HCA names a device that this node lacks,
    the link is down, or libibverbs is not installed.
  fix: >-
    Set NCCL_IB_HCA to the devices that `ibdev2netdev` shows as Up on that node, and install libibverbs1 and
    ibverbs-providers.
  detected: "`nccl_check` tests the names against the devices, and runs a collective."
  signs:
    - Failed to initialize any NET plugin
    - "Error: network IB not found"

- id: gid-index-stale
  cause: >-
    NCCL used an empty slot of the GID table. NCCL_IB_GID_INDEX pins an index, which moves between boots,
    or the rail has lost its IPv4 address.
  fix: Remove NCCL_IB_GID_INDEX from the environment and from /etc/nccl.conf, and see that each rail has its address.
  prevented: No rank is given `NCCL_IB_GID_INDEX`.
  detected: "`nccl_check` looks for a pinned index in the environment and in `/etc/nccl.conf`."
  signs:
    - ibv_modify_qp failed with 61
    - ibv_modify_qp failed with error No data available
    - ibv_modify_qp failed with 22
    - ibv_modify_qp failed with error Invalid argument
    - "local GID ::,"

- id: qp-peer-unreachable
  cause: >-
    Two RDMA devices were paired that have no path between them. They are in different subnets, or,
    on a ring, on different cables.
  fix: >-
    Ping the peer on each rail. On a ring, use NCCL 2.30 or later with NCCL_IB_SUBNET_AWARE_ROUTING=1 and
    NCCL_IB_MERGE_NICS=0.
  detected: The fabric proof pings each peer on each rail, and runs a collective.
  needs_hardware: NCCL's choice of devices on a real ring.
  signs:
    - ibv_modify_qp failed with 110
    - ibv_modify_qp failed with error Connection timed out
    - ibv_modify_qp failed with 101
    - ibv_modify_qp failed with error Network is unreachable

- id: rdma-retry-exceeded
  cause: >-
    RDMA packets went unanswered until the card gave up. The two ends differ in MTU, the path drops packets, or the peer
    died.
  fix: >-
    Run `ping -M do -s 8972 PEER` on each rail, and set MTU 9000 at both ends and on any switch.
    If the ping passes, read the peer's log.
  prevented: Both ends of each rail get the same MTU.
  detected: An unfragmented ping of the full MTU is sent on each rail.
  needs_hardware: Packet loss on a real cable or switch.
  signs:
    - IBV_WC_RETRY_EXC_ERR
    - Got completion ... status=12
    - Got completion ... with error 12
    - status=12 opcode=
    - completion status=12
    - transport retry counter exceeded
    - Completion with error ... Failed status 12

- id: socket-ifname-missing
  cause: The interface in NCCL_SOCKET_IFNAME or GLOO_SOCKET_IFNAME does not exist on this node, or has no address.
  fix: >-
    Name the node's own cabled interface, which `ip -br address` must show with an IPv4 address. Gloo takes plain names
    only.
  prevented: Each node gets the name of its own cabled interface.
  detected: "`nccl_check` tests the names against the node's interfaces."
  signs:
    - no socket interface found
    - Unable to find address for
    - "NET/Socket : no interface found"

- id: gloo-loopback
  cause: >-
    Gloo took its address from the host name, which Ubuntu maps to 127.0.1.1, so the other ranks cannot reach it.
    GLOO_SOCKET_IFNAME did not reach the workers.
  fix: >-
    Set GLOO_SOCKET_IFNAME to the cabled interface in the environment that starts Ray, on every node, and restart Ray.
  prevented: Ray and vLLM get the same environment, with `GLOO_SOCKET_IFNAME`.
  signs:
    - connectFullMesh failed
    - Connection refused ... 127.0.1.1
    - 127.0.1.1 ... Connection refused
    - "remote=[127.0.1.1]"

- id: kernel-kho-enomem
  cause: >-
    The kernel refused to pin memory for RDMA. Kernel 7.0.0-1019 does so when kexec handover is on;
    /proc/meminfo then shows CmaFree above CmaTotal.
  fix: Add `kho=off` to GRUB_CMDLINE_LINUX in /etc/default/grub, run `sudo update-grub`, and reboot.
  detected: "`roce_check` compares `CmaFree` with `CmaTotal`, in the fabric proof and for the doctor."
  needs_hardware: The faulty kernel itself.
  signs:
    - &pin-iova ibv_reg_mr_iova2 failed ... Cannot allocate memory
    - &pin ibv_reg_mr failed ... Cannot allocate memory
    - phrase: "CmaTotal: <n> kB CmaFree: <n> kB"
      rising: true

- id: memlock-low
  cause: The process may lock too little memory for RDMA. System services ignore limits.conf.
  fix: Put LimitMEMLOCK=infinity in the units of Ray and vLLM, or give Docker `--ulimit memlock=-1`.
  prevented: The units have `LimitMEMLOCK=infinity`.
  detected: The checks read the limit that a rank gets.
  signs:
    - *pin-iova
    - *pin
    - ibv_create_cq failed with error Cannot allocate memory
    - ibv_create_qp failed with error Cannot allocate memory
    - RLIMIT_MEMLOCK is <n> bytes

- id: nccl-arm-deadlock
  rank: suspect
  cause: The engine stalled under an NCCL older than 2.29.3, and those can deadlock on Arm. Eager mode only hides it.
  fix: Install nvidia-nccl-cu13 2.30.4 or later after torch, on every node, or move to a release that has it.
  prevented: Releases get NCCL 2.30.4 or later, installed after torch.
  detected: "`nccl_check` reads the version of the library that torch loads."
  needs_hardware: The deadlock, and that the newer NCCL cures it.
  signs:
    - {phrase: NCCL version <n>, below: 2.29.3, with_kind: engine-stall}
    - {phrase: nccl==<n>, below: 2.29.3, with_kind: engine-stall}
    - {phrase: nvidia-nccl-cu13==<n>, below: 2.29.3, with_kind: engine-stall}

- id: ray-node-ip-mismatch
  cause: Ray and vLLM know a node by different addresses. Left alone, Ray takes the management port's.
  fix: >-
    On each node, give VLLM_HOST_IP and `ray start --node-ip-address` that node's own fabric address.
    `ray list nodes` must then show every node, each with a free GPU.
  prevented: Both get the node's own fabric address.
  detected: Ray's node list is compared with the plan before vLLM starts.
  signs:
    - "No available node types can fulfill resource request ... node:"
    - Every node should have a unique IP address
    - "Cannot provide a placement group ... node:"
    - {phrase: Waiting for creating a placement group, times: 4, cleared_by: &started [Application startup complete]}

- id: ray-env-overwrite
  cause: vLLM copied the leader's device names to a worker that has other ones, as when the cable is in its other port.
  fix: >-
    List the per-node variables in ray_non_carry_over_env_vars.json under vLLM's config folder, or use the same port on
    each node.
  prevented: The per-node variables are listed in `ray_non_carry_over_env_vars.json`.
  signs:
    - Overwriting environment variable NCCL_IB_HCA
    - Overwriting environment variable NCCL_SOCKET_IFNAME
    - Overwriting environment variable GLOO_SOCKET_IFNAME

- id: ray-oom-kill
  cause: Ray's memory monitor killed a worker. On a Spark the model's GPU memory counts as used RAM.
  fix: Set RAY_memory_monitor_refresh_ms=0 in the environment that starts Ray, on every node, and restart Ray.
  prevented: Ray's memory monitor is off.
  signs:
    - ray.exceptions.OutOfMemoryError
    - RayOutOfMemoryError
    - node running low on memory
    - killed due to memory pressure
    - exceeds the memory usage threshold

- id: ray-version-mismatch
  cause: The nodes differ in their Ray or Python version. Even Python's patch level must match.
  fix: Bring python3 to the same version on every node with apt, and install the same Ray on each.
  prevented: Every node gets the same release.
  detected: The plan compares the nodes' Python versions.
  signs:
    - "Version mismatch: The cluster was started with"

- id: ray-token-missing
  cause: Ray wants a token, and this process has none, or not the cluster's.
  fix: Set RAY_AUTH_MODE=token, and point RAY_AUTH_TOKEN_PATH at a file with the same token on every node.
  prevented: One token is put on every node.
  signs:
    - Token authentication is enabled but no authentication token was found
    - Authentication token is missing or incorrect
    - ray.exceptions.AuthenticationError
    - RAY_AUTH_TOKEN_PATH is set but
    - InvalidAuthToken

- id: ray-missing
  cause: Ray is not in the environment. Recent vLLM releases do not depend on it.
  fix: Install `ray[default]` beside vLLM on every node, or set spark_executor=native.
  prevented: Releases include Ray.
  signs:
    - "ray: command not found"
    - Please install Ray with
    - "ModuleNotFoundError: No module named 'ray'"
    - 'exec: "ray": executable file not found'

- id: logind-removeipc
  cause: >-
    vLLM's shared memory vanished. logind deletes an ordinary user's when their last session ends, an SSH logout
    included.
  fix: Run vLLM under a system account, or run `sudo loginctl enable-linger USER`.
  prevented: The services run under a system account.
  detected: The plan checks the account against logind's `RemoveIPC`.
  signs:
    - "'ShmRingBuffer' object has no attribute 'shared_memory'"
    - could not attach to shared memory
    - SemLock._rebuild ... FileNotFoundError
    - SemLock ... No such file or directory
    - FileNotFoundError ... SemLock
    - sem_unlink(name) ... FileNotFoundError
    # Without the exception's name, this is only a warning from the clean-up after any crash.
    - "FileNotFoundError: [Errno 2] No such file or directory: '/psm_"

- id: engine-stall
  rank: symptom
  cause: The engine waited for a rank that did not answer. That rank crashed, hung or lost its link.
  fix: >-
    Read the other nodes' logs from the same minute, and run `--tags doctor`. Then restart all ranks,
    which `--tags restart` does. If it recurs with speculative decoding, set spark_speculation=off.
  signs:
    - RPC call to ... timed out
    - RayChannelTimeoutError
    - Watchdog caught collective operation timeout
    - phrase: No available shared memory broadcast block
      times: 2
      cleared_by: [Application startup complete, init engine (profile, Graph capturing finished]
    - phrase: &gloo-wait Timed out waiting ... ms for <recv|send> operation
      also: &joined
        - Starting to load model
        - Loading model from scratch
        - Loading weights took
        - Application startup complete

- id: rank-never-joined
  rank: symptom
  cause: >-
    The ranks wait for each other at the start, and one never came. It failed earlier, was not started, or cannot reach
    the leader's address and port.
  fix: >-
    Read the same start on the other nodes, with `--tags logs`. If they only waited too,
    run `--tags doctor`, and see that no firewall blocks the leader's fabric address.
  signs:
    # The side that waits, in c10d's store and in torchrun.
    - Timed out after ... seconds waiting for clients
    - Timed out initializing process group in store based barrier
    - torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError
    - "DistStoreError: wait timeout after"
    - {phrase: "wait timeout after ... ms, keys:", cleared_by: *started}
    - {phrase: "<DistStoreError|RuntimeError|got error>: Socket Timeout", cleared_by: *started}
    - {phrase: "waitForInput: socket ... timed out after", cleared_by: *started}
    # The side that joins. c10d tries more than once.
    - "Error: The client socket has timed out"
    - {phrase: The client socket has timed out, cleared_by: *started}
    - {phrase: The client socket has failed to connect to any network address, cleared_by: *started}
    - "TCP client failed to connect/validate to host ... - timed out (try="
    - The connection to the C10d store has failed
    # Gloo's and vLLM's own. Once a model is loading, all ranks have joined.
    - {phrase: *gloo-wait, without: *joined}
    - {phrase: gloo/transport/tcp ... <Connect timeout|timed out connecting>, without: *joined}
    - {phrase: failed to pass monitoredBarrier in, without: *joined}
    - {phrase: "RuntimeError: Barrier timed out after", without: *joined}
    - {phrase: Timed out waiting for <engine core processes to start|engines to send initial>, without: *joined}
    - Did not receive response from front-end process within

- id: free-memory-startup
  cause: >-
    Less memory was free at the start than vLLM was told to take. Another program holds it, or a server that was
    stopped moments ago still does.
  fix: Stop what holds the memory (`--tags doctor` names it), or lower spark_gpu_memory_utilization.
  prevented: >-
    The services wait for the budget to be free. From 0.34 vLLM no longer checks that itself, and takes a smaller cache.
  detected: The plan compares free memory with the budget, and names the programs that hold it.
  signs:
    - Free memory on device ... is less than desired
    - is less than desired GPU memory utilization
    - is less than the engine's budget

- id: kv-cache-too-small
  cause: What is left beside the weights cannot hold the KV cache of one request of the longest context.
  fix: Lower spark_max_model_len, set spark_kv_cache_dtype=fp8 or spark_speculation=off, or add a node.
  detected: The plan works the cache out from `config.json`, before anything is downloaded.
  signs:
    - KV cache is needed, which is larger than the available
    - is larger than the maximum number of tokens that can be stored in KV cache
    - No available memory for the cache blocks
    - "Cannot auto-fit max_model_len: not enough GPU memory"

- id: cuda-out-of-memory
  cause: >-
    CUDA could not allocate memory. The weights, the KV cache and a batch's working memory together need more than is
    free, or another program has taken some.
  fix: >-
    Stop what else holds memory (`--tags doctor` names it). If the weights were still loading, add a node or serve a
    smaller quantization. Otherwise lower spark_gpu_memory_utilization, or max-num-batched-tokens and max-num-seqs in
    vllm_serve_args, or set spark_speculation=off.
  signs:
    - &caught {phrase: CUDA out of memory, except_in_warnings: true, cleared_by: *started}
    - &raised {phrase: "Error: CUDA out of memory", except_in_warnings: true}
    - {<<: *raised, phrase: "torch.<OutOfMemoryError|cuda.OutOfMemoryError>:"}
    - {<<: *raised, phrase: "CUDA <error|runtime error|driver error>: out of memory"}
    - {<<: *raised, phrase: "Cuda <failure|failure:|failure 2> 'out of memory'"}
    - {<<: *raised, phrase: "Triton Error [CUDA]: out of memory"}
    - {<<: *raised, phrase: "cuda runtime error (2) : out of memory"}
    - {<<: *raised, phrase: "failed with <error|error:> out of memory", except_in: [out of resource]}
    - {<<: *raised, phrase: cudaErrorMemoryAllocation}
    - {<<: *raised, phrase: CUDA_ERROR_OUT_OF_MEMORY}
    - {<<: *raised, phrase: "<CUBLAS|CUDNN|CUSOLVER|CUSPARSE>_STATUS_ALLOC_FAILED"}
    - {<<: *raised, phrase: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED}
    - {<<: *raised, phrase: Failed to CUDA <calloc|malloc>}
    - Failed to load model - not enough GPU memory

- id: fast-loader-memory
  cause: >-
    The fast loader, InstantTensor, may take half of the free memory for its buffer, and that was too little. The page
    cache, another program or the weights loaded so far hold the rest.
  fix: >-
    Set load-format in vllm_serve_args to safetensors, which is slower and needs no buffer. Or stop what holds memory,
    and run `sync; echo 3 | sudo tee /proc/sys/vm/drop_caches` on each node.
  prevented: >-
    The plan takes the fast loader only where its buffer fits, and the services free the weights' page cache. A first
    start that fails in it is tried again without it.
  signs:
    - exceeds device memory budget
    - Device memory budget ... is too small for one I/O
    - cudaMalloc(&this->device_buffer
    - "RuntimeError: Failed to allocate host buffer"

- id: multimodal-batch-small
  cause: One image or video makes more tokens than fit in a batch, and this model cannot split it between batches.
  fix: >-
    Set max-num-batched-tokens in vllm_serve_args to the item's size in the log, or more. If you send no such items, set
    their count to 0 in limit-mm-per-prompt.
  prevented: The plan raises `--max-num-batched-tokens` to hold one image or video, where vLLM does not.
  signs:
    - max_tokens_per_mm_item ... is larger than max_num_batched_tokens
    - Chunked MM input disabled but
    - exceeds the pre-allocated encoder cache size

- id: mamba-cache-blocks
  cause: With CUDA graphs, each sequence of a hybrid model holds a block of the cache, and there are fewer blocks.
  fix: Set max-num-seqs in vllm_serve_args to the number that the log names, or less.
  prevented: The plan lowers `--max-num-seqs` to the blocks that fit.
  signs:
    - exceeds available Mamba cache blocks

- id: flag-refused
  cause: >-
    This vLLM refuses a flag or its value. It may be another version's, a fork's, mistyped, or at odds with the model.
  fix: Correct the flag in vllm_serve_args or in the recipe, or set vllm_build_version to a vLLM that has it.
  detected: The plan names each flag, parser or back end that the release does not know.
  signs:
    - "vllm: error: <unrecognized arguments|argument|ambiguous option|the following arguments>"
    - "vllm serve: error:"
    - "api_server.py: error:"
    - "<main.py|__main__.py>: error: <unrecognized arguments: --|argument --|ambiguous option: -->"
    - "invalid <tool call|reasoning> parser:"
    - "<Tool|Reasoning> parser '<name>' not found"
    - "<TypeError|ValueError>: Error: --"
    - "Unknown <attention backend:|quantization method:|moe_backend=|Mamba SSU backend:>"
    - Unrecognized distributed executor backend
    - does not match the quantization method specified in the
    - "ValueError: Load format <name> is not supported"
    - you should provide the model as a positional argument
    - "Config.__init__() got an unexpected keyword argument"
    # pydantic wraps whatever goes wrong in one of vLLM's settings. ModelConfig also reads the model's files.
    - phrase: >-
        validation <error|errors> for <name>Config ...
        [type=<literal_error|enum|unexpected_keyword|extra_forbidden|missing|greater_than|less_than|json_invalid>
      is_fallback: true
    - phrase: validation <error|errors> for <name>Config ... Input should be
      is_fallback: true
    - phrase: >-
        validation error for
        <Speculative|Parallel|Scheduler|Cache|Compilation|Attention|Kernel|Load|LoRA|MultiModal|StructuredOutputs>Config
      is_fallback: true
    - phrase: validation error for VllmConfig Value error,
      except_in: ["Value error, No model architectures"]
      is_fallback: true
    - {phrase: User-specified max_model_len ... is greater than the derived, except_in_warnings: true}

- id: chat-template-missing
  cause: The file that `--chat-template` names is not on the node. vLLM's wheels lack the templates in its `examples`.
  fix: >-
    Save the template on the controller, and give its path as chat-template in vllm_serve_args. Or remove the flag, and
    vLLM takes the model's own template.
  prevented: A template file on the controller is carried to the nodes.
  signs:
    - appears path-like, but
    - looks like a file path, but it failed to be opened
    - The supplied chat template path doesn't exist

- id: remote-code-needed
  cause: The model brings Python code of its own, and vLLM was not allowed to run it.
  fix: >-
    If you trust the model's publisher, set spark_trust_remote_code=true, and hold the code that you have read with
    spark_model_revision. A newer vLLM may not need the code.
  detected: The plan sees from the model's files that it needs its own code.
  signs:
    - {<<: *raised, phrase: contains custom code which must be executed}
    - {<<: *raised, phrase: references custom code contained in}
    - {<<: *raised, phrase: requires you to execute <the configuration|the tokenizer|the modeling|custom code>}
    - {<<: *raised, phrase: Please pass the argument `trust_remote_code=True`}
    - {<<: *raised, phrase: Do you wish to run the custom code}
    # vLLM guesses so whenever a tokenizer's class is unknown, or a processor does not load.
    - {phrase: consider setting `trust_remote_code=True`, is_fallback: true}

- id: memory-profiling-assert
  cause: >-
    Free memory grew while vLLM measured its own use, because another process, often the previous worker, was still
    letting go.
  fix: Wait until the old workers have gone and MemAvailable is steady, then start again.
  signs:
    - Error in memory profiling

- id: uma-host-wedge
  cause: >-
    The CPU and the GPU share one pool of memory, and a Spark that runs out of it freezes or resets instead of killing a
    process.
  fix: Lower spark_gpu_memory_utilization to 0.8 or less, and run nothing else that is large beside the server.
  detected: The plan checks how much memory the budget leaves to the system.
  needs_hardware: The freeze, and how much headroom avoids it.

- id: jit-oom
  cause: >-
    A compiler was killed for want of memory. Each compile job takes several GiB, and by default there is one for each
    core.
  fix: >-
    For a source build, run --tags stop first, or lower vllm_build_jobs. For a server's start, set MAX_JOBS to 1 in
    vllm_serve_env, or lower spark_gpu_memory_utilization.
  prevented: "`MAX_JOBS` is set for builds and for the services."
  signs:
    - "FAILED: [code=137]"
    - Killed signal terminated program cc1plus
    - died due to signal 9
    - "Killed ... ninja: build stopped"
    - "cc1plus: out of memory"
    - "virtual memory exhausted: Cannot allocate memory"
    - Ninja build failed ... exit status 137

- id: gpu-low-power
  cause: The GPU is stuck in a low power state, near 800 MHz and 20 W under load.
  fix: Shut down, unplug the power supply for a minute, and start again. A reboot is not enough.
  detected: The plan reads clock, power and load from `nvidia-smi`. It can tell only while the GPU is busy.
  needs_hardware: The stuck state.

- id: ptxas-sm121a
  cause: The ptxas that comes with this Triton is older than the GB10.
  fix: Upgrade Triton, or set both TRITON_PTXAS_PATH and TRITON_PTXAS_BLACKWELL_PATH to /usr/local/cuda/bin/ptxas.
  prevented: Both variables name the toolkit's ptxas. Which of them Triton reads depends on its version.
  signs:
    - Value 'sm_121a' is not defined for option
    - Value 'sm_121' is not defined for option
    - Value 'sm_121f' is not defined for option
    - does not support .target sm_121

- id: wrong-cuda-wheel
  cause: A package was built for CUDA 12, or an install replaced torch with the CPU-only build.
  fix: >-
    Install torch and vLLM from CUDA 13 wheels, and see that `torch.version.cuda` starts with 13 after the last install.
  prevented: Releases pin a CUDA 13 torch.
  detected: A release is imported and its torch inspected before it is used.
  signs:
    - "libcudart.so.12: cannot open shared object file"
    - "libtorch_cuda.so: cannot open shared object file"
    - "libc10_cuda.so: cannot open shared object file"
    - "ImportError: libcudart.so.12"
    - "ImportError: libcublas.so.12"
    - "ImportError: libnvrtc.so.12"
    - Torch not compiled with CUDA enabled
    - "libcudart.so.13: cannot open shared object file"
    - were compiled with different CUDA major versions

- id: ptx-toolchain-newer
  cause: A kernel was compiled by a CUDA toolkit that is newer than the driver.
  fix: >-
    For wheels, set vllm_build_version=0.33.0, all of whose kernels driver 580 runs, or spark_cuda_compat=true. For a
    source build, point spark_cuda_home at a toolkit no newer than `nvidia-smi` shows.
  prevented: The plan takes a release and back ends whose kernels the driver runs.
  detected: Each node loads the kernels that the model needs, and the plan compares nvcc's version with the driver's.
  signs:
    - PTX was compiled with an unsupported toolchain
    - cudaErrorUnsupportedPtxVersion
    - CUDA_ERROR_UNSUPPORTED_PTX_VERSION
    - Unsupported .version ... ; current version is

- id: build-undefined-symbol
  cause: vLLM's compiled extension does not fit the installed torch, or its build left a kernel out.
  fix: Build vLLM again against the torch that it will run with, and do not change torch afterwards.
  prevented: A release is never changed after its build, and torch is pinned throughout.
  detected: A release's extension is imported before it is used.
  signs:
    - ".abi3.so: undefined symbol"
    # A start can survive these, in an extension that is optional.
    - {phrase: "undefined symbol: _ZN3c", cleared_by: *started}
    - {phrase: "undefined symbol: _ZN2at", cleared_by: *started}
    - {phrase: "undefined symbol: _ZN5torch", cleared_by: *started}
    - "AttributeError: '_OpNamespace' '_C' object has no attribute"
    - "AttributeError: '_OpNamespace' '_moe_C' object has no attribute"

- id: sm121-kernel-gap
  cause: One of the kernels that this vLLM takes for the model does not work on the GB10.
  fix: >-
    Go round the kernel that the error names. In vllm_serve_args, --linear-backend triton replaces CUTLASS for block
    FP8, and --gdn-prefill-backend triton the delta rule. VLLM_USE_FLASHINFER_SAMPLER=0 in vllm_serve_env replaces the
    sampler. For FP4, move to a newer vLLM, or serve another quantization. If a source build says that a kernel only
    supports sm120, remove TORCH_CUDA_ARCH_LIST from vllm_build_env.
  prevented: A first start that fails on one of the first three is repeated without it.
  detected: A source build is searched for matrix products that were compiled into traps.
  signs:
    - This kernel only supports sm120
    - "RuntimeError: [FP4 gemm Runner] Failed to"
    # FlashInfer's tuner prints these for each tactic that it tries and skips.
    - {<<: *caught, phrase: Failed to run cutlass FP4 gemm}
    - {<<: *caught, phrase: Failed to initialize cutlass FP4 gemm}
    - {<<: *caught, phrase: Failed to initialize cutlass TMA WS grouped gemm}
    - Failed to initialize GEMM
    - cutlass_gemm_caller ... Error Internal
    - "No compiled cutlass_scaled_mm for ... 121"
    - "No compiled nvfp4 ... 121"
    - no kernel image is available for execution on the device
    - Arch conditional MMA instruction used without targeting
    - not supported on .target 'sm_121
    - No supported CUDA architectures found for major versions
    # Frames of a traceback, and ninja's line. What they failed of may be another kind.
    - {phrase: in fi_chunk_gated_delta_rule, is_fallback: true}
    - {phrase: delta_rule_<sm120|cp_sm120>.py, is_fallback: true}
    - {phrase: in flashinfer_sample, is_fallback: true}
    - {phrase: "FAILED: ... sampling.cuda.o", is_fallback: true}

- id: cuda-kernel-fault
  follows: [sm121-kernel-gap]
  cause: >-
    A GPU kernel faulted, and that ends every later CUDA call of its process. The traceback often names a later call,
    and not the kernel.
  fix: >-
    Try one at a time: spark_speculation=off, and in vllm_serve_args enforce-eager, another moe-backend or
    attention-backend. CUDA_LAUNCH_BLOCKING=1 in vllm_serve_env makes the traceback name the kernel.
  needs_hardware: Which kernels fault on a GB10.
  signs:
    - an illegal memory access
    - an illegal instruction was encountered
    - unspecified launch failure
    - "<error|error:|[CUDA]:|failure|failure 716> misaligned address"
    - "CUDA error: <invalid program counter|hardware stack error|operation not supported on global/shared>"
    - device-side assert triggered
    - cudaError<IllegalAddress|IllegalInstruction|MisalignedAddress|LaunchFailure>
    - CUDA_ERROR_<ILLEGAL_ADDRESS|ILLEGAL_INSTRUCTION|MISALIGNED_ADDRESS|LAUNCH_FAILED>
    - {<<: *caught, phrase: "<CUBLAS|CUDNN>_STATUS_EXECUTION_FAILED", is_fallback: true}
    - "NVRM: Xid ... <Warp Exception|MMU Fault>"

- id: deepgemm-unsupported
  cause: This release's DeepGEMM has no kernel on the GB10 for what the model asks of it, or is missing.
  fix: >-
    Set VLLM_USE_DEEP_GEMM=0 in vllm_serve_env, and remove any deep_gemm back end from vllm_serve_args. Sparse
    attention, as in DeepSeek-V4, cannot do without it: set vllm_build_version to a newer vLLM.
  prevented: Models in block FP8 get `VLLM_USE_DEEP_GEMM=0`, unless their attention is sparse.
  signs:
    - {<<: *raised, phrase: "Assertion error ... <Unsupported architecture|Unknown recipe|Unknown SF transformation>"}
    - {<<: *raised, phrase: "Assertion error ( ... arch_major =="}
    - {<<: *raised, phrase: "CUDA driver error ( ... CUDA_ERROR_<INVALID_IMAGE|NO_BINARY_FOR_GPU>"}
    - {<<: *raised, phrase: "<deep_gemm|deepgemm> ... device kernel image is invalid"}
    - "RuntimeError: DeepGEMM <backend is not available|backend is unavailable|is not available>"
    - {<<: *raised, phrase: "Assertion error ( ... <deepgemm|deep_gemm|csrc/apis/>", is_fallback: true}
    - Sparse Attention Indexer CUDA op requires DeepGEMM
    - "Error: DeepGEMM MegaMoE requires SM"

- id: attention-backend-none
  cause: >-
    No attention back end of this release, or not the one that was named, suits the model, its KV cache type and the
    GB10 together. The log gives each back end's reason.
  fix: >-
    Remove attention-backend from vllm_serve_args. If a reason names kv_cache_dtype, change spark_kv_cache_dtype.
    Otherwise set vllm_build_version to another release.
  signs:
    - {<<: *raised, phrase: No valid <attention|MLA prefill> backend}
    - {<<: *raised, phrase: Selected <backend|MLA prefill backend> ... is not valid for this configuration}
    - "ValueError: Head size <n> is not supported by"

- id: triton-shared-memory
  cause: A Triton kernel wants more shared memory than the 99 KiB that a GB10 gives one block.
  fix: >-
    In vllm_serve_args, name another attention-backend or moe-backend, whichever the traceback passes through.
    With speculative decoding, lower num_speculative_tokens or set spark_speculation=off.
  needs_hardware: Which kernels exceed the limit.
  signs:
    - <<: *caught
      phrase: "out of resource: shared memory"
      except_in: &trying
        - "No valid triton configs. <name>: out of resource:"
        - "<Autotuning failed with|during autotuning:|Exception> out of resource"
        - "during autotuning: <name>: out of resource:"
    - {<<: *raised, phrase: "OutOfResources: out of resource: shared memory", except_in: *trying}
    - {<<: *raised, phrase: "InductorError: <name>: No valid triton configs. <name>: out of resource"}
    # Inductor's tuner can log the traceback of a choice that it drops.
    - <<: *caught
      phrase: "<RuntimeError|NoTritonConfigsError>: No valid triton configs. <name>: out of resource"
      without: [Ignoring this choice]

- id: libcuda-not-linked
  cause: Triton or FlashInfer compiles a module at run time, and the linker finds neither libcuda nor its stub.
  fix: >-
    `ldconfig -p` must list libcuda.so.1 on every node; if not, reinstall the driver and run `sudo ldconfig`. Then set
    LIBRARY_PATH in vllm_serve_env to that file's folder and to lib64/stubs under spark_cuda_home.
  signs:
    - {phrase: cannot find -lcuda, except_in: [cannot find -lcuda<rt|devrt>]}
    - cannot find -l:libcuda.so
    - libcuda.so cannot found
    - unable to find library -l:libcuda.so

- id: jit-tool-not-on-path
  cause: Kernels are compiled at run time, and nvcc or ninja is not on the server's PATH. Services do not read .bashrc.
  fix: >-
    Put /usr/local/cuda/bin and the virtual environment's bin on PATH in the units of Ray and vLLM, and set CUDA_HOME.
  prevented: The services' `PATH` holds the toolkit and the release.
  signs:
    - "No such file or directory: 'nvcc'"
    - "No such file or directory: 'ninja'"
    - "No such file or directory: '/usr/local/cuda/bin/nvcc'"
    - "nvcc: not found"
    - "nvcc: command not found"
    - "nvcc: No such file or directory"
    - "ninja: not found"
    - "ninja: command not found"
    - Could not find nvcc and default cuda_home
    - Ninja is required to load C++ extensions
    - CUDA_HOME environment variable is not set. Please set it
    - "RuntimeError: Failed to find C compiler"
    - "RuntimeError: Cannot find ptxas"

- id: python-h-missing
  cause: Triton compiles a small C module at run time, and Python's headers are not installed.
  fix: Run `sudo apt install python3-dev` on every node.
  prevented: python3-dev is installed on every node.
  signs:
    - "Python.h: No such file"
    - "'Python.h' file not found"
    # The compiler's own words are often lost, or on another node.
    - {phrase: "CalledProcessError: Command ... cuda_utils.c", without: [cannot find -l, unable to find library -l]}

- id: driver-mismatch
  cause: >-
    The NVIDIA kernel module is not loaded, or is not the version of the libraries. This follows an upgrade without a
    reboot.
  fix: Reboot. If `nvidia-smi` still fails, install the driver modules for the running kernel.
  detected: The plan runs `nvidia-smi`.
  signs:
    - Driver/library version mismatch
    - communicate with the NVIDIA driver
    - NVMLError_LibRmVersionMismatch
    - NVML/RM version mismatch
    - "NVRM: API mismatch"
    - system has unsupported display driver / cuda driver combination
    - NVMLError_DriverNotLoaded
    - "nvml error: driver not loaded"
    - forward compatibility was attempted on non supported HW

- id: model-files-bad
  cause: On this node the weights are missing, cut short, or only Git LFS pointers.
  fix: >-
    Run `--tags model_sync`. In a git clone, run `git lfs pull` first. Every node needs the same files at the same path.
    If a flag of yours names a folder, such as `--tokenizer`, check that path too.
  prevented: Each copy is checked against a manifest.
  detected: The plan reads the index and the shards' headers of a local model.
  signs:
    - Cannot find any model weights
    - HeaderTooLarge
    - HeaderTooSmall
    - MetadataIncompleteBuffer
    - InvalidHeaderDeserialization
    - InvalidHeaderLength
    - Error while deserializing header
    - "ValueError: Invalid safetensors file"
    - "FileNotFoundError: No such file or directory: ... .safetensors"
    - Invalid repository ID or local directory specified
    - "LocalEntryNotFoundError: Cannot find"
    - "UnpicklingError: invalid load key, 'v'"
    - PytorchStreamReader failed reading zip archive
    # A folder that one node lacks is taken there for the name of a Hub repository.
    - phrase: "HFValidationError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '/"
      cleared_by: *started
    - {phrase: "HFValidationError: Repo id must use alphanumeric chars ... 96: '/", cleared_by: *started}

- id: model-arch-unknown
  cause: The model is newer than this vLLM or its transformers.
  fix: Move to a newer release. If the model brings its own code and you trust it, set spark_trust_remote_code=true.
  detected: The plan compares the model with what the release supports, and each node imports its class.
  signs:
    - Transformers does not recognize this architecture
    - Model architectures ... are not supported for now
    - has no vLLM implementation and the Transformers implementation is not compatible
    - Tokenizer class TokenizersBackend does not exist

- id: weights-unknown-tensor
  cause: >-
    The checkpoint has a tensor for which this release's loader has no place. Most often the loader lacks the
    checkpoint's quantization for this architecture.
  fix: >-
    Set spark_model to another quantization of the model, such as its publisher's FP8, or vllm_build_version to a newer
    vLLM. Remove quantization from vllm_serve_args, so that the checkpoint's own is taken. If the tensor is a draft's or
    an MTP layer's, set spark_speculation=off.
  signs:
    - "KeyError: '<name><qweight|qzeros|g_idx|weight_scale|weight_packed|weight_shape>"
    - "KeyError: '<name><.weight|_weight|.scale|_scale|.bias|_bias|_proj_blocks|zero_point|.trellis>"
    - "= params_dict[<name>] ... KeyError:"
    - "KeyError: '<name>lm_head"
    - There is no module or parameter named
    - has no parameter ... for checkpoint weight

- id: tp-not-divisible
  cause: The model's attention heads, or another of its sizes, cannot be shared evenly among this many ranks.
  fix: Set spark_tensor_parallel_size=1 and spark_pipeline_parallel_size to the number of nodes, or leave both on auto.
  detected: The plan tests the sizes against `config.json`.
  signs:
    - attention heads ... must be divisible by tensor parallel size
    - "AssertionError: <n> is not divisible by <n>"
    - is not divisible by tp_size
    - is not divisible by weight quantization block
    - heads % tp_size == 0 ... AssertionError

- id: harmony-vocab
  cause: gpt-oss fetches its vocabulary when it starts, and could not.
  fix: >-
    Put o200k_base.tiktoken and cl100k_base.tiktoken in a folder on the leader, and point TIKTOKEN_ENCODINGS_BASE at it.
  prevented: The vocabulary is fetched with the model.
  signs:
    - error downloading or loading vocab file
    - failed to download or load vocab file
    - invalid tiktoken vocab file
