---
- name: Keep the packages' own services from starting
  dgx_spark.vllm._monitoring:
    state: installable
  register: _monitoring_packages

- name: Install Prometheus and the node exporter
  ansible.builtin.include_role:
    name: dgx_spark.vllm._base
    tasks_from: packages
  vars:
    _base_packages: "{{ _monitoring_packages.missing }}"
    _base_more_env: {SYSTEMD_OFFLINE: "1"}
  when: _monitoring_packages.missing | length > 0

- name: Put monitoring's units and settings in force
  dgx_spark.vllm._monitoring:
    state: present
