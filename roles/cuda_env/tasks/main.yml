---
- name: Stop at what blocks CUDA
  dgx_spark.vllm._gate:
    role: cuda_env
  run_once: true

- name: Install the CUDA toolkit
  ansible.builtin.include_tasks: toolkit.yml
  when: _spark.system.nodes[inventory_hostname].needs_toolkit

- name: Set the CUDA variables for login shells
  ansible.builtin.copy:
    content: "{{ _spark.system.nodes[inventory_hostname].profile }}"
    dest: "{{ _spark.system.profile_path }}"
    owner: root
    group: root
    mode: "0644"
  when: _spark.system.nodes[inventory_hostname].profile | length > 0

- name: Change the cap on the GPU's clock
  ansible.builtin.include_tasks: clock.yml
  when: _spark.system.nodes[inventory_hostname].changes_clock
  vars:
    _cuda_env_clock_mhz: "{{ _spark.system.nodes[inventory_hostname].clock_mhz }}"
