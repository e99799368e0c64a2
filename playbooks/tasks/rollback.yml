---
- name: Go back to the set-up that served before
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: stored
  vars:
    _server_rollout_name: rollback

- name: Write the clients' settings
  dgx_spark.vllm._keys:
    state: written
    rollout: rollback
    secrets: "{{ _server_secrets.current }}"
  run_once: true
