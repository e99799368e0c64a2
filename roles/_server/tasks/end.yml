---
- name: Keep the clients' settings in step with what serves
  dgx_spark.vllm._client_settings:
    plan: "{{ _spark }}"
    rollout: "{{ _server_rollout_name }}"
    secrets: "{{ _server_secrets.current }}"
    revoked: "{{ _server_secrets.revoked }}"
    failed: "{{ _server_failures | list }}"
  run_once: true

- name: End the run with the cause
  ansible.builtin.fail:
    msg: "{{ _server_failures.values() | join('\n') }}"
  run_once: true
