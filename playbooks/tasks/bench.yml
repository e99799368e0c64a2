---
- name: Install this collection's runtime, after an upgrade
  ansible.builtin.import_role:
    name: dgx_spark.vllm._base
  when: >-
    inventory_hostname in _spark.facts
    and _spark.facts[inventory_hostname].serve.deployments.values() | selectattr('vllm.status') | list | length > 0

- name: Measure the server
  dgx_spark.vllm._bench:
    name: "{{ item }}"
  loop: "{{ _spark.chosen }}"
  throttle: 1
