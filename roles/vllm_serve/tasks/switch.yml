---
- name: Stop at what holds the memory, the disk or a port
  dgx_spark.vllm._gate:
    role: start
    plan: "{{ _spark }}"
  run_once: true
  when: not _spark.deployments[_vllm_serve_name].serve.has_begun

- name: Switch
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
  vars:
    _server_name: "{{ _vllm_serve_name }}"
    _server_switch: "{{ _spark.deployments[_vllm_serve_name].serve }}"
