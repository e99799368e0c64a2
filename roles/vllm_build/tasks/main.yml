---
- name: Stop on findings that concern the release
  dgx_spark.vllm._gate:
    role: vllm_build
  run_once: true

- name: Put the release on the nodes that lack it
  ansible.builtin.include_tasks: install.yml
  when: false in _spark.release.nodes.values()

- name: Check it for the models that it will serve
  ansible.builtin.include_tasks: checks.yml
  when: >-
    _spark.unimported | length > 0
    or _spark.kernels.nodes.values() | rejectattr('is_checked') | list | length > 0

- name: Make the release current, and prune old ones
  dgx_spark.vllm._release:
    state: current
  when: _spark.release.current[inventory_hostname] != _spark.release.id

- name: Prove the fabric with it
  ansible.builtin.import_role:
    name: dgx_spark.vllm._fabric_proof
