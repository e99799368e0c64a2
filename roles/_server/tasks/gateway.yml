---
# The end of the rollout _server_rollout_name, with the secrets _server_final.
- name: Put the gateway's routes, keys and certificate in force, and stop it elsewhere
  dgx_spark.vllm._gateway:
    state: planned
    rollout: "{{ _server_rollout_name }}"
    secrets: "{{ _server_final }}"
  when: _server_gateway is mapping and inventory_hostname in [_server_gateway.host] + _server_gateway.others
  vars:
    _server_gateway: "{{ _spark.rollouts[_server_rollout_name].gateway }}"
