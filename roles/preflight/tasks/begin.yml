---
- name: Look and plan, whatever the tags
  tags: [always]
  block:
    - name: Check the inventory
      dgx_spark.vllm._plan:
        state: possible
      run_once: true

    # Here and not in ansible.cfg, which an installed collection does not read. The owner's own values stay.
    - name: Choose how to connect
      ansible.builtin.set_fact:
        ansible_connection: "{{ _own.ansible_connection | default('local' if _here | bool else ansible_connection) }}"
        ansible_pipelining: "{{ _own.ansible_pipelining | default(true) }}"
        # Discovery can pick a pyenv or conda shim.
        ansible_python_interpreter: "{{ ansible_python_interpreter | default('/usr/bin/python3') }}"
        # Turned off in ansible.cfg, usually to skip the first prompt, it would let a changed key pass too.
        ansible_ssh_host_key_checking: "{{ _own.ansible_ssh_host_key_checking | default(true) }}"
        # ssh takes the first value of an option, so an owner's stricter one wins.
        ansible_ssh_extra_args: "{{ _ssh_arguments }} -o StrictHostKeyChecking=accept-new"
      vars:
        _own: "{{ hostvars[inventory_hostname] }}"
        _address: "{{ _own.ansible_host | default(inventory_hostname) }}"
        _here: "{{ _address | dgx_spark.vllm._is_controller(_own.ansible_port | default(22)) }}"
        _ssh_arguments: >-
          {{ lookup('ansible.builtin.config', 'ssh_extra_args', plugin_type='connection', plugin_name='ssh') }}

    - name: Look and plan
      ansible.builtin.import_tasks: plan.yml

    - name: Revoke keys, although a follower is away
      ansible.builtin.include_role:
        name: dgx_spark.vllm._server
        tasks_from: revoke
        apply:
          tags: [always]
          vars:
            _server_rollout_name: revoke
      when: _spark.rollouts.revoke is defined
