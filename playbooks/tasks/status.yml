---
- name: Show the cluster
  dgx_spark.vllm._status:
    plan: "{{ _spark }}"
  run_once: true
