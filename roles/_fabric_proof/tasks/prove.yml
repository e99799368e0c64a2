---
# Whatever these tasks start has a time limit of its own, so a run that is killed leaves nothing for long.
- name: Prove the fabric on all nodes or on none
  any_errors_fatal: true
  vars:
    _node: "{{ _spark.proof.nodes[inventory_hostname] }}"
  block:
    # The all-reduce has the last word, so a check that cannot run is only a finding of the verdict.
    - name: Measure the rails
      when: _spark.proof.rdma
      module_defaults:
        dgx_spark.vllm.roce_check:
          devices: "{{ _node.devices }}"
          mtu: "{{ _node.mtu }}"
          fail_on: never
      block:
        - name: Listen on each rail
          dgx_spark.vllm.roce_check:
            listener: started
            # The nodes measure in turn, and a rail that fails takes its time.
            listener_timeout: "{{ 180 * _spark.hosts | length }}"
          register: _fabric_proof_listener
          failed_when: false

        - name: Measure each rail, one node at a time
          dgx_spark.vllm.roce_check:
            peers: "{{ _node.peers }}"
          register: _fabric_proof_rails
          failed_when: false
          throttle: 1

        - name: Stop listening
          dgx_spark.vllm.roce_check:
            listener: stopped
          failed_when: false

    - name: Start one rank of an all-reduce on each node
      dgx_spark.vllm.nccl_check:
        python: "{{ _spark.release.venv }}/bin/python"
        user: "{{ _spark.layout.user }}"
        env: "{{ _node.env }}"
        inherit_env: false
        backend: "{{ _spark.proof.backend }}"
        transport: "{{ 'roce' if _spark.proof.rdma else 'tcp' }}"
        min_bus_bandwidth_gbs: "{{ _node.min_bus_bandwidth_gbs }}"
        timeout: "{{ _spark.proof.time_limit }}"
        all_reduce:
          rank: "{{ _node.rank }}"
          ranks: "{{ _spark.hosts | length }}"
          master_address: "{{ _spark.fabric.nodes[_spark.leader].address }}"
        wait: false
        fail_on: never
      register: _fabric_proof_started

    - name: Wait for the all-reduce
      dgx_spark.vllm.nccl_check:
        job: "{{ _fabric_proof_started.job }}"
        fail_on: never
      register: _fabric_proof_rank

    - name: Judge the fabric
      dgx_spark.vllm._fabric:
        state: weighed
        by_host: {listeners: _fabric_proof_listener, rails: _fabric_proof_rails, ranks: _fabric_proof_rank}
      register: _fabric_proof_verdict
      run_once: true

    - name: Record the fabric's proof, if it has passed
      dgx_spark.vllm._fabric:
        state: judged
        verdict: "{{ _fabric_proof_verdict }}"
