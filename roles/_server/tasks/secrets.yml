---
- name: Read the cluster's keys and token
  dgx_spark.vllm._keys:
    state: held
  register: _server_held
  no_log: true
  when: inventory_hostname in _spark.key_holders

- name: Keep them, or make the first ones
  dgx_spark.vllm._keys:
    state: chosen
    by_host: {held: _server_held}
    rollout: "{{ _server_rollout_name }}"
  register: _server_secrets
  no_log: true
  run_once: true
