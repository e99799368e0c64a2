---
- name: Say whether the fabric gets a proof
  dgx_spark.vllm._fabric:
    state: announced
  run_once: true
  when: _spark.proof.note | length > 0

- name: Prove the fabric
  ansible.builtin.include_tasks: prove.yml
  when: _spark.proof.due and not ansible_check_mode
