---
- name: Stop if there is nothing to tune
  dgx_spark.vllm._tune:
    state: possible
  run_once: true

- name: Tune each model
  ansible.builtin.include_tasks: tune_one.yml
  loop: "{{ _spark.tunes | list }}"
  loop_control:
    loop_var: _tune_name

- name: Give the other replicas what was found
  when: _spark.tunes.values() | selectattr('others') | list | length > 0 and not ansible_check_mode
  block:
    - name: Look again
      ansible.builtin.include_tasks: look_again.yml

    - name: Switch them one at a time
      ansible.builtin.include_role:
        name: dgx_spark.vllm._server
        tasks_from: stored
      vars:
        _server_rollout_name: tune
      when: _spark.rollouts.tune.steps | length > 0
