---
- name: Stop at what holds Ray's ports
  dgx_spark.vllm._gate:
    role: "{{ 'start' if _spark.rollouts.ray_cluster.gateway is mapping else 'ray' }}"
  run_once: true

- name: Form each cluster, and with it restart a vLLM that runs on it
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: stored
  vars:
    _server_rollout_name: ray_cluster
