---
- name: Keep the clients' settings in step with what serves
  dgx_spark.vllm._keys:
    state: written
    rollout: "{{ _server_rollout_name }}"
    secrets: "{{ _server_secrets.current }}"
    revoked: "{{ _server_secrets.revoked }}"
    failed: "{{ _server_failures | list }}"
  run_once: true

- name: End the run with the cause
  ansible.builtin.fail:
    msg: "{{ ((_server_failures.values() | list) + ([_server_note] if _server_kept else [])) | join('\n') }}"
  run_once: true
  vars:
    _server_kept: >-
      {{ _server_rollout.teardowns | selectattr('state', 'eq', 'absent') | map(attribute='name') | join(', ') }}
    _server_note: "Nothing was removed: the nodes keep {{ _server_kept }} until a run succeeds."
