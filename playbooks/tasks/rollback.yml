---
- name: Go back to the set-up that served before
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: stored
  vars:
    _server_name: default
    _server_switch: "{{ _spark.deployments.default.rollback }}"

- name: Write the client's settings
  dgx_spark.vllm._client_settings:
    plan: "{{ _spark }}"
    target: "{{ _spark.deployments.default.rollback.target }}"
    secrets: "{{ _server_secrets.current }}"
  run_once: true
