---
- name: Give the keys and the token to the nodes that lack them
  dgx_spark.vllm._keys:
    state: present
    secrets: "{{ _server_secrets.current }}"
  when: not _server_secrets.is_spread
