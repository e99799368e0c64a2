---
- name: Install this collection's runtime, after an upgrade
  ansible.builtin.import_role:
    name: dgx_spark.vllm._base
  when: _spark.facts[inventory_hostname].serve.deployments.default.vllm.status is mapping

- name: Measure the server
  dgx_spark.vllm._bench:
    name: default
    plan: "{{ _spark }}"
