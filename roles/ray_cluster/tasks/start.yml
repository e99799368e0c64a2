---
- name: Stop at what holds Ray's ports
  dgx_spark.vllm._gate:
    role: "{{ 'ray' if _spark.deployments[_ray_cluster_name].ray.target.ray_only else 'start' }}"
    plan: "{{ _spark }}"
  run_once: true

- name: See to the key and the token
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: secrets

- name: Form the cluster, and with it restart a vLLM that runs on it
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
  vars:
    _server_name: "{{ _ray_cluster_name }}"
    _server_switch: "{{ _spark.deployments[_ray_cluster_name].ray }}"
