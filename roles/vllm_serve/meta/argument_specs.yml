---
argument_specs:
  main:
    short_description: Serve the models with vLLM behind one gateway, and keep them serving
    description:
      - Starts each model with its planned settings, one model at a time, and tests it with real requests. If it does
        not come up, the settings that last served come back.
      - Changing keys, TLS, origins, the address or a watchdog timer restarts no model. Any other change restarts only
        the models that it concerns.
    options:
      vllm_serve_host:
        type: str
        default: "0.0.0.0"
        description: Address that the gateway listens on.
      vllm_serve_port:
        type: int
        default: 8000
        description: Port that the gateway listens on.
      vllm_serve_backend_port:
        type: int
        default: 28000
        description: First of the ports on which vLLM listens for the gateway. Each deployment takes two.
      vllm_serve_model_names:
        type: list
        elements: str
        default: []
        description: Names that C(spark_model) answers to. Empty means the model's Hub id and its last segment.
      vllm_serve_args:
        type: raw
        default: {}
        description:
          - More arguments for C(vllm serve) of C(spark_model), as a mapping of flag to value, a list, or a command
            line, which may start with C(vllm serve MODEL). They win over the planned ones and a recipe's.
          - A chat template or a parser plugin that they name on the controller is carried to the nodes.
      vllm_serve_env:
        type: dict
        default: {}
        description:
          - More environment variables for Ray and vLLM on every node. They win over the planned ones.
            Null removes one. They are shown in the plan, so keep secrets out.
      vllm_serve_api_key:
        type: str
        default: ""
        no_log: true
        description: The API key. Empty keeps the present one, or makes one on the first run.
      vllm_serve_rotate_key:
        type: bool
        default: false
        description: >-
          Replace the API key with a new random one. Pass it with C(-e), since each run with it makes another.
      vllm_serve_keys:
        type: list
        elements: str
        default: null
        description:
          - Names of more keys. Each gets a file such as C(sparks-NAME.env). Removing a name revokes its key.
          - V([]) revokes them all. Left unset while the nodes have named keys, it stops the run.
      vllm_serve_tls:
        type: raw
        default: null
        description:
          - V(auto) serves HTTPS under a private CA, whose certificate is written to C(sparks-ca.pem).
          - A mapping with C(cert) and C(key) takes your own. Each is PEM text, or a file on the controller.
          - V(off) serves plain HTTP to every address. Unset serves it to private addresses and the leader's own
            networks, and stops the run if the nodes have HTTPS.
      vllm_serve_hostnames:
        type: list
        elements: str
        default: []
        description: >-
          More names of the leader, such as Tailscale's, for the certificate of V(auto). The first goes into the
          clients' settings.
      vllm_serve_media_domains:
        type: list
        elements: str
        default: []
        description: >-
          Hosts from which a model may fetch the images, audio and video that a request names by address. With none,
          a request must hold them as C(data:) URLs.
      vllm_serve_allowed_origins:
        type: list
        elements: str
        default: []
        description: Origins of web pages that may call the API, such as V(http://localhost:3000). V(*) allows all.
      vllm_serve_require_key:
        type: bool
        default: true
        description: Refuse requests without the key, on every route but C(/health).
      vllm_serve_open_metrics:
        type: bool
        default: false
        description: Let C(/metrics) answer without the key, for Prometheus.
      vllm_serve_env_file:
        type: str
        default: ""
        description:
          - File on the controller that receives the address, the key and the model for the OpenAI and Anthropic SDKs.
            Empty means beside the inventory and named after it.
      vllm_serve_firewall:
        type: bool
        default: true
        description: Keep Ray's and vLLM's internal ports to the cluster's nodes, with an nftables table of our own.
      vllm_serve_cluster_port:
        type: int
        default: 29500
        description: >-
          First of the ports on which a deployment's nodes exchange heartbeats. Each deployment takes two.
      vllm_serve_judge_answers:
        type: bool
        default: true
        description: >-
          A new set-up whose answers are wrong fails its proof. V(false) overrules that: the proof then sends no long
          prompt and no tool call, and asks only that tokens come.
      vllm_serve_hang_seconds:
        type: int
        default: 150
        description: A server that makes no progress for this long is restarted. 0 turns the watchdog off.
      vllm_serve_load_stall_seconds:
        type: int
        default: 2700
        description: >-
          A start that neither logs, compiles nor takes memory for this long has failed. A start has no other time
          limit.
      vllm_serve_peer_seconds:
        type: int
        default: 30
        description: A node that is silent for this long is lost. All ranks then stop and wait for it.
      vllm_serve_wait_seconds:
        type: int
        default: 300
        description: >-
          How long a run or a change waits for addresses, peers and free memory. After a boot or a fault, the services
          wait without limit.
      vllm_serve_drain_seconds:
        type: int
        default: 600
        description: How long a replica may finish its requests before a change restarts or removes it.
      vllm_serve_restart_limit:
        type: int
        default: 5
        description: >-
          Automatic restarts in a row before the server waits an hour for its next try, and then ever longer.
          After 30 minutes of serving, the count is zero again.
      vllm_serve_restart_delay_seconds:
        type: int
        default: 10
        description: Pause before the first automatic restart in a row. It doubles each time, up to five minutes.
      vllm_serve_memory_floor_mib:
        type: int
        default: 1024
        description: >-
          vLLM is killed when a node has less memory available, since a Spark that runs out freezes. 0 turns this off.
