---
- name: Stop on findings that concern the fabric
  dgx_spark.vllm._gate:
    role: cx7_netplan
  run_once: true

- name: Address the rails, and prove them
  ansible.builtin.include_tasks: change.yml
  when: not _spark.fabric.proven
