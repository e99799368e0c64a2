---
- name: Stop the server
  ansible.builtin.import_tasks: stop.yml

- name: Put the network back as it was
  dgx_spark.vllm._fabric:
    state: absent
    plan: "{{ _spark }}"

- name: Remove the CUDA variables for login shells
  ansible.builtin.file:
    path: "{{ _spark.system.profile_path }}"
    state: absent
  when: inventory_hostname in _spark.facts

- name: Remove the units, releases, settings and caches
  dgx_spark.vllm._uninstall:
    plan: "{{ _spark }}"
