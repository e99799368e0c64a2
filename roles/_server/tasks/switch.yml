---
- name: Leave out a deployment whose room another has back
  ansible.builtin.set_fact:
    _server_failures: "{{ _server_failures | combine({_server_step.entry: _server_account}) }}"
  run_once: true
  when:
    - _server_step.needs | intersect(_server_failures | default({}) | list) | length > 0
    - _server_step.entry not in _server_failures
  vars:
    _server_account: "{{ _server_step.name }} was not started or changed, since the room that it needs is not free."

# A failure ends the change of that entry alone: its other replicas stay as they are.
- name: Switch all of a deployment's nodes together
  when: _server_step.entry not in _server_failures | default({})
  vars:
    _server_name: "{{ _server_step.name }}"
    _server_switch: "{{ _server_step.switch }}"
    _server_target: "{{ _server_step.switch.target }}"
  block:
    - name: Have vLLM read the new command line, while the old server goes on
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: parsed
      when: _server_switch.checks_arguments and inventory_hostname == _server_target.hosts[0] and not ansible_check_mode

    - name: Store the units, the set-up and the watchdog's settings
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: present
        switch: "{{ _server_switch }}"
      when: inventory_hostname in _server_target.hosts

    - name: Let a replica finish its requests
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: drained
      when: inventory_hostname == _server_switch.drains

    - name: Prepare what must make room
      ansible.builtin.include_tasks: displace.yml
      loop: "{{ _server_step.displaced }}"
      loop_control:
        loop_var: _server_displaced
        label: "{{ _server_displaced.name }}"

    # From here on the nodes end the switch by themselves, in the new set-up or the old one.
    - name: Start the services of {{ _server_name }}
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: started
        switch: "{{ _server_switch }}"
        displaced: "{{ _server_step.displaced }}"
      register: _server_started
      when: not _server_switch.has_begun and inventory_hostname in _server_target.hosts

    - name: Wait for the proof
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: settled
        switch: "{{ _server_switch }}"
      register: _server_outcome
      when: inventory_hostname == _server_target.hosts[0] and not ansible_check_mode

    - name: Explain the failure, and see the old set-up return
      ansible.builtin.include_tasks: fail.yml
      when: not ansible_check_mode and hostvars[_server_target.hosts[0]]._server_outcome.failure is mapping

    # Only now, since the old set-up could have needed them back.
    - name: Stop the nodes that are no part of it
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: stopped
      when: inventory_hostname in _server_step.leaves
