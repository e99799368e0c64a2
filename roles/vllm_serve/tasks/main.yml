---
- name: Stop on findings that concern the server
  dgx_spark.vllm._gate:
    role: vllm_serve
    plan: "{{ _spark }}"
  run_once: true

- name: See to the key and the token
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: secrets

- name: Switch to the planned set-up
  ansible.builtin.include_tasks: switch.yml
  loop: "{{ _spark.deployments.values() | selectattr('serve') | map(attribute='name') | list }}"
  loop_control:
    loop_var: _vllm_serve_name

# Who may use the server changes only now, so that a failed switch locks no client out.
- name: Put the planned policy in force
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: present
  vars:
    _server_name: default

- name: Change the key
  dgx_spark.vllm._secrets:
    plan: "{{ _spark }}"
    secrets: "{{ _server_secrets.wanted }}"
  when: _server_secrets.wanted != _server_secrets.current

- name: Write the client's settings
  dgx_spark.vllm._client_settings:
    plan: "{{ _spark }}"
    target: "{{ _spark.deployments.default.target }}"
    secrets: "{{ _server_secrets.wanted }}"
  run_once: true
