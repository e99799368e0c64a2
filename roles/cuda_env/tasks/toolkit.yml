---
- name: Install the toolkit's package
  ansible.builtin.import_role:
    name: dgx_spark.vllm._base
    tasks_from: packages
  vars:
    _base_packages: ["{{ _spark.system.toolkit }}"]

- name: Prove that the compiler runs
  ansible.builtin.command:
    argv: ["{{ _spark.system.nodes[inventory_hostname].cuda_home }}/bin/nvcc", --version]
  changed_when: false
