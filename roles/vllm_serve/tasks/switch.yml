---
- name: Stop at what holds the memory, the disk or a port
  dgx_spark.vllm._gate:
    role: start
  run_once: true
  when: _vllm_serve_rollout.steps | rejectattr('switch.has_begun') | list | length > 0

- name: Switch
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
