---
- name: Let a replica finish its requests
  dgx_spark.vllm._deployment:
    name: "{{ _server_teardown.name }}"
    state: drained
  when: inventory_hostname == _server_teardown.drains

- name: Stop or remove {{ _server_teardown.name }}
  dgx_spark.vllm._deployment:
    name: "{{ _server_teardown.name }}"
    state: "{{ _server_teardown.state }}"
  when: inventory_hostname in _server_teardown.hosts
