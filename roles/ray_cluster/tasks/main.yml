---
- name: Stop on findings that concern Ray
  dgx_spark.vllm._gate:
    role: ray_cluster
    plan: "{{ _spark }}"
  run_once: true

- name: Start Ray
  ansible.builtin.include_tasks: start.yml
  loop: "{{ _spark.deployments.values() | selectattr('ray') | map(attribute='name') | list }}"
  loop_control:
    loop_var: _ray_cluster_name
