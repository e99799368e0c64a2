---
- name: Spread the keys and the token
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: spread

- name: Switch to the planned set-ups
  ansible.builtin.include_tasks: switch.yml
  when: _vllm_serve_rollout.steps | length > 0 or _vllm_serve_rollout.teardowns | length > 0

# Who may use the server changes only now, so that a failed switch locks no client out.
- name: Put the planned policy in force
  dgx_spark.vllm._deployment:
    name: "{{ item }}"
    state: present
  loop: "{{ _vllm_serve_rollout.outdated.get(inventory_hostname, []) }}"

- name: Change the key
  dgx_spark.vllm._keys:
    state: present
    secrets: "{{ _server_secrets.wanted }}"
  when: _server_secrets.wanted != _server_secrets.current

- name: See to the gateway
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: gateway
  vars:
    _server_final: "{{ _server_secrets.wanted }}"
