---
- name: Turn the Sparks into one vLLM server
  hosts: "{{ groups | dgx_spark.vllm._cluster_hosts }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    _spark_site: true
  # The plan checks every variable against the specs, and reports all mistakes at once. So the imports do not.
  tasks:
    - name: Run under the leader's lease
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: dgx_spark.vllm.preflight
            tasks_from: begin

        - name: Prepare CUDA
          ansible.builtin.import_role:
            name: dgx_spark.vllm.cuda_env
            rolespec_validate: false
          tags: [cuda_env]

        - name: Set up the fabric
          ansible.builtin.import_role:
            name: dgx_spark.vllm.cx7_netplan
            rolespec_validate: false
          tags: [cx7_netplan]

        - name: Build the release
          ansible.builtin.import_role:
            name: dgx_spark.vllm.vllm_build
            rolespec_validate: false
          tags: [vllm_build]

        - name: Prove the fabric
          ansible.builtin.import_role:
            name: dgx_spark.vllm._fabric_proof
          tags: [vllm_build]

        - name: Fetch the model
          ansible.builtin.import_role:
            name: dgx_spark.vllm.model_sync
            rolespec_validate: false
          tags: [model_sync]

        - name: Form the Ray cluster
          ansible.builtin.import_role:
            name: dgx_spark.vllm.ray_cluster
            rolespec_validate: false
          tags: [ray_cluster]

        - name: Serve
          ansible.builtin.import_role:
            name: dgx_spark.vllm.vllm_serve
            rolespec_validate: false
          tags: [vllm_serve]

        - name: Run the operations that were named
          ansible.builtin.include_tasks:
            file: tasks/{{ _operation }}.yml
            apply:
              tags: [always]
          loop: "{{ _spark.operations }}"
          loop_control:
            loop_var: _operation
          tags: [never, plan, status, logs, models, doctor, bench, tune, stop, restart, rollback, uninstall]

      always:
        - name: Let the next run in
          dgx_spark.vllm._unlock:
          when: _spark_look.holds_lease | default(false)
          tags: [always]
