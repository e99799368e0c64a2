---
# What is taken from a recipe, which is a stranger's text.

# By their last segment.
usual_images: [dgx-vllm-eugr-nightly, dgx-vllm-eugr-nightly-tf5, vllm-node, vllm-node-tf5, vllm-openai]

other_engines:
  atlas: Atlas
  llama-cpp: llama.cpp
  llama-server: llama.cpp
  sglang: SGLang
  trtllm: TensorRT-LLM

# Below, a name is a --flag, a --flag.key of its JSON, or a VARIABLE. It also stands for the keys under it.
# tools/wheel_facts lists those of each release that might do harm. One that is not mentioned here is left out, and
# `make lock-vllm` names it. The reserved flags of _knowledge/flags.yml are left out too.

# Patterns, by the reason. The first that matches counts.
left_out:
  a recipe cannot turn on remote code, which takes $trust_remote_code=true:
    ["--*trust?remote?code", "*TRUST_REMOTE_CODE*"]
  the address is the gateway's, by vllm_serve_host and vllm_serve_port: [--host, --port]
  the plan chooses it, or $executor: [--distributed-executor-backend, --data-parallel-backend]
  the plan sets up the network and the devices:
    [--data-parallel-*-lb, --data-parallel-*port, --device-ids, --dp-supervisor-*, --*-address, "*NCCL_*", "*_IFNAME",
     "*_IP", "*_IPS", "*_HOST", "*HOSTNAME", "*_PORT", "*_ADDR", "*_ADDRESS", "*_VISIBLE_DEVICES",
     "*_[Pp][Rr][Oo][Xx][Yy]", GLOO_*, MOONCAKE_*, OMPI_*, RAY_*, UCX_*, RANK, LOCAL_RANK, WORLD_SIZE, SPARK_*,
     VLLM_*NIC_*, VLLM_P2P_*, VLLM_RAY_*, VLLM_TARGET_DEVICE]
  vLLM runs offline, on the files that the run has fetched: [HF_*, TRANSFORMERS_*, VLLM_USE_MODELSCOPE]
  only vllm_serve_media_domains says where a request's media may come from:
    [--allowed-media-domains, VLLM_MEDIA_CONNECTOR, VLLM_MEDIA_URL_*]
  that can load code, which only your own settings may:
    ["--*[-_]cls", "--*[-_]class", "--*plugin*", --*.auto_map, --*.custom_method, "--*code?revision",
     --compilation-config.inductor_passes, --ec-manager-config, --logits-processors, --middleware,
     --model-class-overrides, --speculative-config.draft_*l_config, --speculative-config.target_*_config,
     --tool-server, "*FLAGS", "*INSECURE*", "*LAUNCHER", "*NVCC*", "*COMPILER*", "*PLUGIN*", "*WEIGHTS_ONLY*",
     "*CHECKSUM*", "*_LIBRARIES", BASH*, LD_*, PYTHON*, CC, CXX, VLLM_USE_PRECOMPILED*, VLLM_USE_RUST_*]
  that can put prompts or answers into a log or a file, which only your own settings may:
    [--enable-log-*, --log-config-file, --log-error-stack, --log-level, --logging-config, --max-log-len,
     --collect-detailed-traces, --otlp-*, --profiler-config, --watchdog-config, --aux-output-config.object_*,
     "*DUMP*", "*LOGLEVEL", "*LOG_LEVEL", "*KEYLOG*", OTEL_*, VLLM_*DEBUG_LOG*, VLLM_*LOGGING*, VLLM_MEDIA_CACHE*,
     VLLM_ENABLE_RESPONSES_API_STORE, VLLM_TRACE_FUNCTION]
  that opens the server or its files to others, which only your own settings may:
    [--allow-credentials, --allowed-*, --*trust*, --ssl-*, --enable-ssl-refresh, --grpc-*, --*-events-config,
     --*-transfer-config, --model-share-config, --mm-tensor-refs-config, --enable-*-embeds, --enable-offline-docs,
     --enable-prompt-token-ids, --enable-scale-out, --enable-tokenizer-info-endpoint, --tokens-only, "*_KEY",
     "*_TOKEN", "*TRUST*", "*USAGE_STATS*", "*DO_NOT_TRACK", AWS_*, AZURE_*, S3_*, UVICORN_*, VLLM_ALLOW_RUNTIME_*,
     VLLM_ENABLE_COHERE_API, VLLM_GPT_OSS_SYSTEM_TOOL_*, VLLM_LORA_RESOLVER_*, VLLM_SERVER_DEV_MODE,
     VLLM_SKIP_MODEL_NAME_VALIDATION, VLLM_USE_EXPERIMENTAL_PARSER_CONTEXT]
  that is a limit on what one request may cost, which only your own settings may move:
    [--h11-*, --max-tokenize-tokens, VLLM_*_FETCH_*, VLLM_*REGEX_*, VLLM_CHAT_TEMPLATE_*, VLLM_HTTP_MAX_*,
     VLLM_MAX_AUDIO_*, VLLM_MAX_*BAD_WORDS*, VLLM_MAX_COMPLETION_PROMPTS, VLLM_MAX_EMBED_*, VLLM_MAX_IMAGE_*,
     VLLM_MAX_MEDIA_*, VLLM_MAX_N_SEQUENCES, VLLM_MAX_STOP_*, VLLM_MAX_TOKENIZE_TOKENS]
  that names a path, which only your own settings may:
    ["--*[-_]dir", "--*[-_]file", "--*[-_]path", "--*[-_]ur[il]", "--*buffer-name", --*.chat_template, --*.subfolder,
     --compilation-config.traced_files, --default-mm-loras, --eplb-config.initial_placement, --lora-modules,
     --engram-config.peer_group_store, --tokenizer, --tokenizer-revision, ENV, TEMP, TMP, "*_BASE", "*DIR", "*_FILE",
     "*_FOLDER", "*HOME", "*PATH", "*_ROOT", "*_URL", "*BUFFER_NAME", VLLM_ASSETS_CACHE, VLLM_DSV41_EXPERT_COUNTS]

# The variables of these may hold words. Of any other program, only a number or a switch is known to name no code.
libraries:
  [B12X_*, CUBLAS*, CUDA_*, CUTE_*, DG_*, FLASHINFER_*, INSTANTTENSOR_*, LAMPORT_*, MKL_*, OMP_*, PYTORCH_*,
   SAFETENSORS_*, TILELANG_*, TOKENIZERS_*, TORCH*, TRITON_*, VLLM_*]

# These pass with a value of this form, and with no other.
only_as:
  # The files of these three are looked for beside the recipe, and a plugin takes spark_trust_remote_code=true.
  --chat-template: &text .*
  --reasoning-parser-plugin: *text
  --tool-parser-plugin: *text
  --compilation-config.inductor_compile_config: '-?[\d.]+|[Tt]rue|[Ff]alse|null'
  --compilation-config.splitting_ops: '[\w.]+(::[\w.]+)?'
  --cpu-offload-params: &parameters '[\w.*,-]*'
  --default-chat-template-kwargs: *text
  --generation-config: auto|vllm
  --hf-overrides.quantization_config: *text
  --ignore-patterns: *text
  --max-logprobs: '\d{1,3}'
  --offload-params: *parameters
  --override-generation-config: *text
  --quantization-config: *text
  --reasoning-config.reasoning_end_str: *text
  --reasoning-config.reasoning_start_str: *text
  --sleep-preserve-parameter-names: *parameters
  --disable-access-log-for-endpoints: *text
  # A draft is a word such as ngram, or a Hub id, which is fetched. vLLM imports a dotted name.
  --spec-model: &draft '[\w\[\]-]+|\w[\w.-]*/\w[\w.-]*'
  --speculative-config.model: *draft
  --speculative-config.revision: '\w[\w./-]*'
  PYTORCH_ALLOC_CONF: &options '[\w:,.\[\]> -]*'
  PYTORCH_CUDA_ALLOC_CONF: *options
  VLLM_FLASHINFER_AUTOTUNE_SKIP_OPS: *options

# These pass, like all that no release lists, unless their value looks like a path or a name to import.
harmless:
  - --additional-config
  - --aggregate-engine-logging
  - --anthropic-disabled-thinking-effort
  - --attention-config.backend_per_kind
  - --attention-config.hisparse_config.auto_total_host_mem_gib
  - --attention-config.hisparse_config.eager_host_mirror
  - --attention-config.indexer_kv_dtype
  - --chat-template-content-format
  - --cohere-format
  - --cohere-is-reasoning-model
  - --compilation-config.backend
  - --compilation-config.compile_ranges_endpoints
  - --compilation-config.compile_sizes
  - --compilation-config.custom_ops
  - --compilation-config.disabled_custom_ops
  - --compilation-config.enabled_custom_ops
  - --compilation-config.max_cudagraph_capture_size
  - --compilation-config.static_all_moe_layers
  - --compilation-config.static_forward_context
  - --config-format
  - --cudagraph-metrics
  - --custom-histogram-buckets
  - --diffusion-config.model_options
  - --disable-fastapi-docs
  - --disable-uvicorn-access-log
  - --enable-auto-tool-choice
  - --enable-flash-late-interaction
  - --enable-force-include-usage
  - --enable-logging-iteration-details
  - --enable-per-request-metrics
  - --enable-prompt-tokens-details
  - --enable-request-id-headers
  - --enable-server-load-tracking
  - --eplb-config.communicator
  - --eplb-config.log_balancedness
  - --eplb-config.log_balancedness_interval
  - --eplb-config.policy
  - --exclude-tools-when-tool-choice-none
  - --fingerprint-mode
  - --fingerprint-value
  - --hf-overrides
  - --ir-op-priority.fused_add_rms_norm
  - --ir-op-priority.gelu_and_mul_sparse
  - --ir-op-priority.rms_norm
  - --ir-op-priority.rotary_embedding
  - --ir-op-priority.rotary_embedding_query_only
  - --jit-monitor-verbose
  - --kernel-config.amd_kernels.disabled_routes
  - --kernel-config.ir_op_priority.fused_add_rms_norm
  - --kernel-config.ir_op_priority.gelu_and_mul_sparse
  - --kernel-config.ir_op_priority.rms_norm
  - --kernel-config.ir_op_priority.rotary_embedding
  - --kernel-config.ir_op_priority.rotary_embedding_query_only
  - --kernel-config.linear_backend_per_quant
  - --kv-cache-dtype-skip-layers
  - --kv-cache-metrics
  - --limit-mm-per-prompt
  - --load-format
  - --lora-target-modules
  - --max-cudagraph-capture-size
  - --max-num-inflight-kv-loads
  - --max-parallel-loading-workers
  - --media-io-kwargs
  - --mm-processor-device
  - --mm-processor-kwargs
  - --model-impl
  - --model-loader-extra-config
  - --numa-bind
  - --numa-bind-cpus
  - --optimization-level
  - --per-request-spec-decode-metrics
  - --prefix-caching-hash-algo
  - --pt-load-map-location
  - --reasoning-config.reasoning_parser
  - --reasoning-effort-map
  - --response-role
  - --return-tokens-as-token-ids
  - --show-hidden-metrics-for-version
  - --sleep-mode-backend
  - --spec-method
  - --speculative-config.disable_lookahead_block_hashes
  - --speculative-config.draft_load_config.device
  - --speculative-config.draft_load_config.ignore_patterns
  - --speculative-config.draft_load_config.load_format
  - --speculative-config.draft_load_config.model_loader_extra_config
  - --speculative-config.draft_load_config.pt_load_map_location
  - --speculative-config.kv_cache_dtype
  - --speculative-config.method
  - --speculative-config.num_speculative_tokens_per_batch_size
  - --speculative-config.quantization
  - --speculative-config.speculator_options
  - --sse-keep-alive-interval
  - --structured-outputs-config.reasoning_parser
  - --tokenizer-mode
  - --tool-call-parser
  - --tool-strict-level
  - --uvicorn-log-level
  - MAX_JOBS
  - VERBOSE
  - VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE
  - VLLM_ALLOW_LONG_MAX_MODEL_LEN
  - VLLM_BATCH_INVARIANT
  - VLLM_BUILD_COMMIT
  - VLLM_BUILD_PIPELINE
  - VLLM_COMPILE_ON_ONE_RANK
  - VLLM_CONFIDENTIAL_COMPUTE
  - VLLM_CPU_KVCACHE_SPACE
  - VLLM_CPU_OMP_THREADS_BIND
  - VLLM_DEBUG_MFU_METRICS
  - VLLM_DEBUG_WORKSPACE
  - VLLM_DISABLED_KERNELS
  - VLLM_DISABLE_COMPILE_CACHE
  - VLLM_DISABLE_LOG_LOGO
  - VLLM_GC_DEBUG
  - VLLM_GPT_OSS_HARMONY_SYSTEM_INSTRUCTIONS
  - VLLM_HTTP_TIMEOUT_KEEP_ALIVE
  - VLLM_HUMMING_INPUT_QUANT_CONFIG
  - VLLM_HUMMING_MOE_GEMM_TYPE
  - VLLM_HUMMING_ONLINE_QUANT_CONFIG
  - VLLM_IMAGE_TAG
  - VLLM_KEEP_ALIVE_ON_ENGINE_DEATH
  - VLLM_LOG_BATCHSIZE_INTERVAL
  - VLLM_LOG_MODEL_INSPECTION
  - VLLM_LOG_STATS_INTERVAL
  - VLLM_MAIN_CUDA_VERSION
  - VLLM_MAX_TOKENS_PER_EXPERT_FP4_MOE
  - VLLM_MEDIA_LOADING_THREAD_COUNT
  - VLLM_MOE_LOCALIZE_BACKFILL
  - VLLM_MOE_ROUTING_SIMULATION_STRATEGY
  - VLLM_MOONCAKE_STORE_TIER_LOG
  - VLLM_PATTERN_MATCH_DEBUG
  - VLLM_PP_LAYER_PARTITION
  - VLLM_PROCESS_NAME_PREFIX
  - VLLM_RINGBUFFER_WARNING_INTERVAL
  - VLLM_ROCM_MUSE_MOE_ONLINE_QUANT
  - VLLM_ROCM_MUSE_MOE_REDUCE_DTYPE
  - VLLM_SPARSE_INDEXER_MAX_LOGITS_MB
  - VLLM_SYSTEM_START_DATE
  - VLLM_TEST_FORCE_LOAD_FORMAT
  - VLLM_TOOL_JSON_ERROR_AUTOMATIC_RETRY
  - VLLM_TRITON_USE_TD
  - VLLM_USAGE_SOURCE
  - VLLM_USE_AOT_COMPILE
  - VLLM_USE_MEGA_AOT_ARTIFACT
  - VLLM_USE_OINK_OPS
  - VLLM_VIDEO_LOADER_BACKEND
  - VLLM_WORKER_MULTIPROC_METHOD
