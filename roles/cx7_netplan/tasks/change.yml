---
# If the run ends before the last of these steps, each node takes its change back by itself.
- name: Change the rails on all nodes or on none
  any_errors_fatal: true
  block:
    - name: Address the rails, on trial
      dgx_spark.vllm._fabric:
        state: staged
      register: _cx7_netplan_staged

    - name: Prove the change
      when: not ansible_check_mode
      block:
        - name: Listen on each rail
          dgx_spark.vllm._fabric:
            state: listening
          register: _cx7_netplan_open

        - name: Send a jumbo ping and open a connection on each rail
          dgx_spark.vllm._fabric:
            state: reachable
            by_host: {listeners: _cx7_netplan_open}
          register: _cx7_netplan_check

        - name: Keep the rails' addresses, if they work
          dgx_spark.vllm._fabric:
            state: present
            by_host: {staged: _cx7_netplan_staged, listeners: _cx7_netplan_open, checks: _cx7_netplan_check}

- name: Plan again, with the addresses that the nodes have picked
  ansible.builtin.include_role:
    name: dgx_spark.vllm.preflight
    tasks_from: plan
  when: _spark.fabric.nodes[_spark.leader].dynamic and not _spark.fabric.adopted and not ansible_check_mode
