---
# What the planner knows about the command line of `vllm serve`.

# Other spellings of the flags that the planner reads or sets.
aliases:
  -ac: attention-config
  -cc: compilation-config
  -dp: data-parallel-size
  -ep: enable-expert-parallel
  -n: nnodes
  -pp: pipeline-parallel-size
  -q: quantization
  -r: node-rank
  -sc: speculative-config
  -tp: tensor-parallel-size
  device-memory-utilization: gpu-memory-utilization

# vLLM takes --disable-x for the opposite of --enable-x, and the other way round.
opposites:
  disable-auto-tool-choice: enable-auto-tool-choice
  disable-expert-parallel: enable-expert-parallel
  disable-log-outputs: enable-log-outputs
  disable-log-requests: enable-log-requests
  disable-prefix-caching: enable-prefix-caching
  enable-hybrid-kv-cache-manager: disable-hybrid-kv-cache-manager

# vLLM accepts a flag cut short, and its own log suggests --kv-cache-memory.
shortened:
  - gpu-memory-utilization
  - kv-cache-dtype
  - kv-cache-memory-bytes
  - max-model-len
  - max-num-batched-tokens
  - pipeline-parallel-size
  - tensor-parallel-size

# Switches that have no --no- form.
on_only: [aggregate-engine-logging, disable-log-stats]
# Flags that take a list as JSON, and flags that are repeated for each item.
json_lists: [allowed-headers, allowed-methods, allowed-origins]
repeated: [middleware]

# Flags that name a file, with the endings that such a file has.
files:
  chat-template: [.jinja, .jinja2, .j2]
  log-config-file: [.json]
  reasoning-parser-plugin: [.py]
  tool-parser-plugin: [.py]

# Flags of a pasted command line whose value goes to a variable.
variables:
  distributed-executor-backend: spark_executor
  host: vllm_serve_host
  model: spark_model
  port: vllm_serve_port
  revision: spark_model_revision
  served-model-name: vllm_serve_model_names

# Flags whose value the services and the proofs must know, each with what to do instead.
reserved:
  api-key: Set vllm_serve_api_key, which keeps the key out of process lists and logs.
  config: Put the file's flags in its place, where the plan can read them.
  disable-log-stats: Remove it. The watchdog reads these metrics.
  grpc: Remove it. The key check and the watchdog speak HTTP.
  headless: &ranks Remove it. Ranks and addresses follow from the inventory.
  hf-token: Remove it. vLLM runs offline, and model_sync downloads with its own token.
  master-addr: *ranks
  master-port: *ranks
  nnodes: *ranks
  node-rank: *ranks
  ssl-certfile: &tls Set vllm_serve_tls.
  ssl-keyfile: *tls
  uds: Remove it. The watchdog needs a TCP port.
