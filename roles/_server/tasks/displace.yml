---
# The switch itself stops it, on the nodes. It may have to start again behind this version's gateway.
- name: Store the units of {{ _server_displaced.name }}
  dgx_spark.vllm._deployment:
    name: "{{ _server_displaced.name }}"
    state: present
    switch: "{{ _server_displaced.switch }}"
  when: inventory_hostname in _server_displaced.switch.target.hosts

- name: Let a replica finish its requests
  dgx_spark.vllm._deployment:
    name: "{{ _server_displaced.name }}"
    state: drained
  when: inventory_hostname == _server_displaced.switch.drains
