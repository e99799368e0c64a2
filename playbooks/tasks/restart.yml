---
- name: Restart all ranks
  ansible.builtin.import_role:
    name: dgx_spark.vllm._server
    tasks_from: stored
  vars:
    _server_rollout_name: restart
