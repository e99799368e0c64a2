---
leader:
  hosts:
    spark-01:
followers:
  hosts:
    spark-02:
all:
  vars:
    spark_model: Qwen/Qwen3.5-122B-A10B-FP8
    vllm_serve_keys: [laptop, guest]
    vllm_serve_tls: auto
    vllm_serve_allowed_origins: ["http://localhost:3000"]
