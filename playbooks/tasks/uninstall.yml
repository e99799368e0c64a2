---
- name: Stop the server
  ansible.builtin.import_tasks: stop.yml

- name: Put the network back as it was
  dgx_spark.vllm._fabric:
    state: absent

- name: Remove the CUDA variables for login shells
  ansible.builtin.file:
    path: "{{ _spark.system.profile_path }}"
    state: absent
  when: inventory_hostname in _spark.facts

- name: Lift the cap on the GPU's clock
  ansible.builtin.include_role:
    name: dgx_spark.vllm.cuda_env
    tasks_from: clock
    apply:
      tags: [always]
  when: inventory_hostname in _spark.facts and _spark.facts[inventory_hostname].system.has_clock_unit
  vars:
    _cuda_env_clock_mhz: 0

- name: Remove the units, releases, settings and caches
  dgx_spark.vllm._node:
    state: absent
