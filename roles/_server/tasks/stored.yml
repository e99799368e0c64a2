---
# The rollout _server_rollout_name, which keeps the keys and the gateway's rules as the nodes have them.
- name: Stop if there is nothing to go to
  ansible.builtin.fail:
    msg: "{{ _spark.rollouts[_server_rollout_name].refusal }}"
  run_once: true
  when: _spark.rollouts[_server_rollout_name].refusal | length > 0

- name: Install this collection's runtime, after an upgrade
  ansible.builtin.import_role:
    name: dgx_spark.vllm._base
  when: _server_rollout_name != 'ray_cluster'

- name: See to the keys and the token
  ansible.builtin.import_tasks: secrets.yml

- name: Spread them
  ansible.builtin.import_tasks: spread.yml

- name: Switch
  ansible.builtin.import_tasks: main.yml

- name: See to the gateway
  ansible.builtin.import_tasks: gateway.yml
  vars:
    _server_final: "{{ _server_secrets.current }}"
