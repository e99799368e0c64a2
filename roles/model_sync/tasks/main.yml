---
- name: Stop on what blocks the model files
  dgx_spark.vllm._gate:
    role: model_sync
  run_once: true

- name: Prune the stored models
  dgx_spark.vllm._files:
    state: pruned
  when: inventory_hostname in _spark.files.removals

- name: Bring the model files to the nodes that need them
  ansible.builtin.include_tasks: "{{ 'check.yml' if ansible_check_mode else 'sync.yml' }}"
  when: _spark.files.work | length > 0
