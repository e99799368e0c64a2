---
# Carries out the plan's rollout _server_rollout_name. secrets.yml and spread.yml come before this.
- name: Change the deployments one at a time
  any_errors_fatal: true
  vars:
    _server_rollout: "{{ _spark.rollouts[_server_rollout_name] }}"
  block:
    - name: Free the memory that is no longer theirs
      ansible.builtin.include_tasks: teardown.yml
      loop: "{{ _server_rollout.teardowns | selectattr('state', 'eq', 'stopped') | list }}"
      loop_control:
        loop_var: _server_teardown
        label: "{{ _server_teardown.name }}"

    - name: Give the gateway its routes for the switch
      dgx_spark.vllm._gateway:
        state: planned
        is_switching: true
        rollout: "{{ _server_rollout_name }}"
        secrets: "{{ _server_secrets.current }}"
      when: _server_rollout.gateway is mapping and inventory_hostname == _server_rollout.gateway.host

    - name: Switch each deployment
      ansible.builtin.include_tasks: switch.yml
      loop: "{{ _server_rollout.steps }}"
      loop_control:
        loop_var: _server_step
        label: "{{ _server_step.name }}"

    - name: End the run at the deployments that failed
      ansible.builtin.include_tasks: end.yml
      when: _server_failures is defined

    - name: Remove what the inventory no longer has, now that all else is proved
      ansible.builtin.include_tasks: teardown.yml
      loop: "{{ _server_rollout.teardowns | selectattr('state', 'eq', 'absent') | list }}"
      loop_control:
        loop_var: _server_teardown
        label: "{{ _server_teardown.name }}"
