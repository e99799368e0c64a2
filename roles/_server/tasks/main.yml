---
# Switches the deployment _server_name as _server_switch says. secrets.yml comes before this.
- name: Switch all nodes together
  any_errors_fatal: true
  vars:
    _server_target: "{{ _server_switch.target }}"
  block:
    - name: Have vLLM read the new command line, while the old server goes on
      dgx_spark.vllm._argument_check:
        name: "{{ _server_name }}"
        plan: "{{ _spark }}"
      when: _server_switch.checks_arguments and inventory_hostname == _server_target.leader and not ansible_check_mode

    - name: Store what the switch needs
      ansible.builtin.import_tasks: present.yml

    # From here on the nodes end the switch by themselves, in the new set-up or the old one.
    - name: Start the services
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: started
        plan: "{{ _spark }}"
        switch: "{{ _server_switch }}"
      register: _server_started
      when: not _server_switch.has_begun and inventory_hostname in _server_target.hosts

    - name: Wait for the proof
      dgx_spark.vllm._deployment_wait:
        name: "{{ _server_name }}"
        plan: "{{ _spark }}"
        target: "{{ _server_target }}"
      register: _server_outcome
      when: inventory_hostname == _server_target.leader and not ansible_check_mode

    - name: Explain the failure, and see the old set-up return
      ansible.builtin.include_tasks: fail.yml
      when: not ansible_check_mode and hostvars[_server_target.leader]._server_outcome.failure is mapping

    # Only now, since the old set-up could have needed them back.
    - name: Stop the nodes that are no part of it
      dgx_spark.vllm._deployment:
        name: "{{ _server_name }}"
        state: stopped
        plan: "{{ _spark }}"
      when: inventory_hostname not in _server_target.hosts
