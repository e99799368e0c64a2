---
- name: Stop on findings that concern Ray
  dgx_spark.vllm._gate:
    role: ray_cluster
  run_once: true

- name: Start Ray
  ansible.builtin.include_tasks: start.yml
  when: _spark.rollouts.ray_cluster.steps | length > 0 or _spark.rollouts.ray_cluster.refusal | length > 0
