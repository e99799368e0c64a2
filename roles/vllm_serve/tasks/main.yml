---
- name: Stop on findings that concern the server
  dgx_spark.vllm._gate:
    role: vllm_serve
    plan: "{{ _spark }}"
  run_once: true

- name: Serve
  vars:
    _server_rollout_name: vllm_serve
    _vllm_serve_rollout: "{{ _spark.rollouts.vllm_serve }}"
  block:
    - name: See to the keys and the token
      ansible.builtin.import_role:
        name: dgx_spark.vllm._server
        tasks_from: secrets

    - name: Switch to the planned set-ups
      ansible.builtin.include_tasks: switch.yml
      when: _vllm_serve_rollout.steps | length > 0 or _vllm_serve_rollout.clearings | length > 0

    # Who may use the server changes only now, so that a failed switch locks no client out.
    - name: Put the planned policy in force
      dgx_spark.vllm._deployment:
        name: "{{ item }}"
        state: present
        plan: "{{ _spark }}"
      loop: "{{ _vllm_serve_rollout.outdated.get(inventory_hostname, []) }}"

    - name: Change the key
      dgx_spark.vllm._secrets:
        plan: "{{ _spark }}"
        secrets: "{{ _server_secrets.wanted }}"
      when: _server_secrets.wanted != _server_secrets.current

    - name: See to the gateway
      ansible.builtin.import_role:
        name: dgx_spark.vllm._server
        tasks_from: gateway
      vars:
        _server_final: "{{ _server_secrets.wanted }}"

    - name: Write the clients' settings
      dgx_spark.vllm._client_settings:
        plan: "{{ _spark }}"
        rollout: vllm_serve
        secrets: "{{ _server_secrets.wanted }}"
        revoked: "{{ _server_secrets.revoked }}"
      run_once: true

- name: Set monitoring up, or take it away
  ansible.builtin.include_role:
    name: dgx_spark.vllm._monitoring
  when: _spark.monitoring is mapping
