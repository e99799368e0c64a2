---
- name: Show the stored models
  dgx_spark.vllm._models:
    plan: "{{ _spark }}"
  run_once: true
