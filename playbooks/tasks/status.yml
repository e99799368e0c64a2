---
- name: Show the cluster
  dgx_spark.vllm._report:
    state: status
  run_once: true
