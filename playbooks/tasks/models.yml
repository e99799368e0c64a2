---
- name: Show the stored models
  dgx_spark.vllm._report:
    state: models
  run_once: true
