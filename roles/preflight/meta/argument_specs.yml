---
argument_specs:
  main:
    short_description: Read every node, make the plan, and report all problems before any change
    description:
      - Every other role depends on this one, which holds the variables that they share.
      - It tries SSH and sudo, reads each node with one module call, and plans on the controller.
    options:
      spark_model:
        description: The model to serve, as a Hub id, a Hub URL or a folder on the leader.
        type: str
        default: ""
      spark_recipe:
        description: >-
          A recipe in the format of eugr, sparkrun or vllm-project, as a file on the controller or an https address. It
          gives the model, flags and environment variables. C(spark_model) and your other settings win over it.
        type: str
        default: ""
      spark_models:
        description:
          - More models to serve, as a mapping of name to entry, or a list of Hub ids.
          - An entry takes C(model), C(recipe), C(revision), C(hosts), C(replicas), C(names), C(args), C(env),
            C(draft_model), C(max_model_len), C(gpu_memory_utilization), C(tensor_parallel_size),
            C(pipeline_parallel_size), C(kv_cache_dtype), C(speculation), C(executor), C(trust_remote_code) and
            C(ignore_fit).
        type: raw
        default: {}
      spark_hosts:
        description: The nodes that serve C(spark_model). Empty means all.
        type: list
        elements: str
        default: []
      spark_only:
        description: >-
          Narrows C(--tags stop), C(restart), C(rollback), C(bench), C(tune) and C(logs) to one entry of
          C(spark_models), or to V(default). Pass it with C(-e).
        type: str
        default: ""
      spark_model_revision:
        description: >-
          A branch, tag or commit of the model. V(auto) is the main branch. Later runs keep the commit that the first
          run found, until C(model_sync_update) is set.
        type: str
        default: auto
      spark_max_model_len:
        description: >-
          The longest context in tokens, such as V(32768) or V(256K). As in vLLM, V(1K) is 1024 and V(1k) is 1000.
          V(auto) takes the recipe's, the preset's or the model's own.
        type: raw
        default: auto
      spark_gpu_memory_utilization:
        description: >-
          The share of each node's memory that vLLM takes, such as V(0.8) or V(80%). V(auto) is the recipe's, the
          preset's, or 0.8.
        type: raw
        default: auto
      spark_tensor_parallel_size:
        description: >-
          The number of nodes that each layer is split over. V(auto) takes as many as the model allows.
        type: raw
        default: auto
      spark_pipeline_parallel_size:
        description: >-
          The number of stages that the model's layers are divided into. V(auto) is the number of nodes over the
          tensor-parallel size.
        type: raw
        default: auto
      spark_kv_cache_dtype:
        description: The type of the KV cache, such as V(fp8). V(auto) takes a recipe's, a preset's or the model's own.
        type: str
        default: auto
      spark_speculation:
        description: >-
          Speculative decoding. V(auto) takes a recipe's, or else MTP where the checkpoint holds its weights, owners of
          Sparks report a gain, and the release is shown to answer rightly with it. V(off) takes none. A mapping is
          passed to vLLM as C(--speculative-config).
        type: raw
        default: auto
      spark_executor:
        description: >-
          What runs vLLM's workers on several nodes. V(native) is vLLM's own executor, without Ray. V(auto) is V(ray).
        type: str
        choices: [auto, ray, native]
        default: auto
      spark_trust_remote_code:
        description: >-
          Whether vLLM may run Python code that comes with the model. V(true) allows it for C(spark_model). V(false)
          forbids it for every model. V(auto) allows it only where an entry or a flag of your own asks for it.
        type: raw
        default: auto
      spark_ignore_fit:
        description: Go on although the plan says that the model cannot fit, or the release cannot import it.
        type: bool
        default: false
      spark_transport:
        description: What NCCL must use between the nodes. Under V(roce), a fall back to TCP is a failure.
        type: str
        choices: [roce, tcp]
        default: roce
      spark_fabric_proof:
        description:
          - When to measure the rails and run an all-reduce.
          - V(auto) does it when the fabric or the release has changed and no server is running.
        type: str
        choices: [auto, always, never]
        default: auto
      spark_accelerator:
        description: What vLLM computes on. V(cpu) needs a release built for the CPU, and asks for no driver or GPU.
        type: str
        choices: [cuda, cpu]
        default: cuda
      spark_cuda_home:
        description: The CUDA toolkit.
        type: str
        default: /usr/local/cuda-13.0
      spark_cuda_compat:
        description:
          - Run under NVIDIA's forward-compatibility libraries, on nodes whose driver is too old for the release's
            kernels. They come from the node's own apt sources.
          - V(true) takes the CUDA version that the locked releases need. A version such as V(13.2) takes that one.
        type: raw
        default: false
      spark_gpu_clock_mhz:
        description:
          - A cap on the GPU's clock, from 1000 to 4000, which holds across reboots.
          - V(2200) suits a Spark that overheats.
          - V(auto) leaves the clock to the driver. Each node can have its own value.
        type: raw
        default: auto
      spark_download_env:
        description: Environment for every download on the nodes, such as proxies, a CA bundle or E(HF_ENDPOINT).
        type: dict
        default: {}
      spark_user:
        description: The system account that builds and serves.
        type: str
        default: spark-vllm
      spark_install_dir:
        description: The folder for releases. Uninstall removes it.
        type: str
        default: /opt/spark-vllm
      spark_data_dir:
        description: The folder for models, caches and logs.
        type: str
        default: /var/lib/spark-vllm
      spark_config_dir:
        description: The folder for settings and keys. Uninstall removes it.
        type: str
        default: /etc/spark-vllm
      spark_report_format:
        description: What C(--tags status), C(doctor), C(logs) and C(models) print.
        type: str
        choices: [text, json]
        default: text
      spark_report_dir:
        description: >-
          The folder on the controller for the client's settings and for reports. Empty means beside the inventory,
          and for C(fit.yml) the current folder.
        type: str
        default: ""
      spark_logs_since:
        description: How far back C(--tags logs) looks, such as V(30m), V(2h) or V(7d). The limit is 90 days.
        type: str
        default: 24h
      spark_logs_lines:
        description: >-
          The most lines that C(--tags logs) shows, from 20 to 10000. Of a longer log it takes the errors with their
          tracebacks, the services' own lines, and the newest.
        type: int
        default: 200
      spark_logs_all:
        description: >-
          Let C(--tags logs) show simply the newest lines, with the answered requests, progress bars and other routine
          that it otherwise leaves out.
        type: bool
        default: false
      spark_purge_models:
        description: Let C(--tags uninstall) remove the models too.
        type: bool
        default: false
      spark_bench_prompts:
        description: >-
          What C(--tags bench) and C(tune) ask: V(prose), V(code), V(edits), or a file of your own prompts on the
          controller.
        type: list
        elements: str
        default: [prose, code, edits]
      spark_bench_concurrency:
        description: >-
          The numbers of requests at once that C(--tags bench) measures. A tune for throughput takes the largest.
        type: list
        elements: int
        default: [1, 4, 16]
      spark_bench_input_tokens:
        description: >-
          The length of a prompt whose prefill C(--tags bench) measures, beside one of 8192 tokens if that is more.
          Above 65536, it is the length of the agent's context too.
          For a model that embeds or reranks, the length of each text.
        type: int
        default: 512
      spark_bench_output_tokens:
        description: The most tokens of each answer in C(--tags bench) and C(tune).
        type: int
        default: 128
      spark_tune_minutes:
        description: The time that C(--tags tune) may take, from 1 to 1440. Several models share it.
        type: int
        default: 90
      spark_tune_for:
        description: >-
          The goal of C(--tags tune). V(stream) is the speed of a single request, V(throughput) the total speed of many
          requests at once, and V(agents) the speed of a long prompt with further turns on it.
        type: str
        choices: [stream, throughput, agents]
        default: stream
      spark_tune_lossy:
        description: Let C(--tags tune) also try what changes the answers a little, such as an FP8 KV cache.
        type: bool
        default: false
      spark_use_tuned:
        description: >-
          Serve with the flags that C(--tags tune) has found. With V(false) they stay stored, but are not used.
        type: bool
        default: true
      spark_monitoring:
        type: bool
        default: false
        description: >-
          Have C(vllm_serve) run Prometheus on the leader and a node exporter on each node, with alert rules, and write
          a Grafana dashboard beside the inventory. False removes them, and keeps the history.
      spark_monitoring_allow:
        type: list
        elements: str
        default: []
        description: >-
          Addresses or networks that may read Prometheus, such as your own Grafana's or Prometheus's. It asks for no
          key. With none, it listens on the leader's loopback alone.
      spark_monitoring_alertmanagers:
        type: list
        elements: str
        default: []
        description: Alertmanagers to send the alerts to, each as C(HOST:PORT).
      spark_monitoring_port:
        type: int
        default: 9190
        description: Port of Prometheus. The usual 9090 stays free for your own.
      spark_monitoring_exporter_port:
        type: int
        default: 9191
        description: Port of each node's exporter, which only the leader may read.
      spark_monitoring_memory_mib:
        type: int
        default: 512
        description: The most memory that Prometheus may take. Each node's exporter and collector may take 256 more.
      spark_monitoring_disk_mib:
        type: int
        default: 2048
        description: Size of the history on the leader, beyond which Prometheus drops the oldest.
      spark_monitoring_days:
        type: int
        default: 30
        description: Age of the history, beyond which Prometheus drops the oldest.
      spark_fit_nodes:
        description: The numbers of Sparks that C(fit.yml) answers for. Given one, it also writes C(sparks-fit.json).
        type: list
        elements: int
        default: [1, 2, 3, 4]
      spark_fit_memory_gib:
        description: >-
          The memory of each Spark in C(fit.yml), as C(MemTotal) in C(/proc/meminfo). Sparks show 119.6 to 121.7 GiB.
        type: float
        default: 121.7
