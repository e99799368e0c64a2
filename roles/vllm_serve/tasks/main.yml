---
- name: Stop on findings that concern the server
  dgx_spark.vllm._gate:
    role: vllm_serve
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

    - name: Change the deployments, the keys and the gateway
      ansible.builtin.include_tasks: change.yml
      when: not _server_secrets.is_served

    - name: Write the clients' settings
      dgx_spark.vllm._keys:
        state: written
        rollout: vllm_serve
        secrets: "{{ _server_secrets.wanted }}"
        revoked: "{{ _server_secrets.revoked }}"
      run_once: true

- name: Set monitoring up, or take it away
  ansible.builtin.include_role:
    name: dgx_spark.vllm._monitoring
  when: _spark.monitoring is mapping
