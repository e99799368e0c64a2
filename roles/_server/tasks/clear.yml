---
- name: Let a replica finish its requests
  dgx_spark.vllm._deployment:
    name: "{{ _server_clearing.name }}"
    state: drained
  when: inventory_hostname == _server_clearing.drains

- name: Stop or remove {{ _server_clearing.name }}
  dgx_spark.vllm._deployment:
    name: "{{ _server_clearing.name }}"
    state: "{{ _server_clearing.state }}"
  when: inventory_hostname in _server_clearing.hosts
