---
- name: Stop on what blocks the model files
  dgx_spark.vllm._gate:
    role: model_sync
    plan: "{{ _spark }}"
  run_once: true

- name: Prune the stored models
  dgx_spark.vllm._model_files:
    state: pruned
    plan: "{{ _spark }}"
  when: inventory_hostname in _spark.files.removals

- name: Bring the model files to the nodes that need them
  ansible.builtin.include_tasks: "{{ 'check.yml' if ansible_check_mode else 'sync.yml' }}"
  when: _spark.files.work | length > 0
