---
- name: Turn the Sparks into one vLLM server
  hosts: "{{ groups | dgx_spark.vllm._cluster_hosts }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    _spark_site: true
  # The plan checks every variable against the specs, and reports all mistakes at once. So the includes do not.
  tasks:
    - name: Run under the leader's lease
      block:
        - name: Look and plan
          ansible.builtin.import_role:
            name: dgx_spark.vllm.preflight
            tasks_from: begin

        - name: Prepare CUDA
          ansible.builtin.include_role:
            name: dgx_spark.vllm.cuda_env
            rolespec_validate: false
            apply:
              tags: [cuda_env]
          when: "'cuda_env' not in _spark.idle_roles"
          tags: [cuda_env]

        - name: Set up the fabric
          ansible.builtin.include_role:
            name: dgx_spark.vllm.cx7_netplan
            rolespec_validate: false
            apply:
              tags: [cx7_netplan]
          when: "'cx7_netplan' not in _spark.idle_roles"
          tags: [cx7_netplan]

        - name: Build the release
          ansible.builtin.include_role:
            name: dgx_spark.vllm.vllm_build
            rolespec_validate: false
            apply:
              tags: [vllm_build]
          when: "'vllm_build' not in _spark.idle_roles"
          tags: [vllm_build]

        - name: Fetch the model
          ansible.builtin.include_role:
            name: dgx_spark.vllm.model_sync
            rolespec_validate: false
            apply:
              tags: [model_sync]
          when: "'model_sync' not in _spark.idle_roles"
          tags: [model_sync]

        - name: Form the Ray cluster
          ansible.builtin.include_role:
            name: dgx_spark.vllm.ray_cluster
            rolespec_validate: false
            apply:
              tags: [ray_cluster]
          when: "'ray_cluster' not in _spark.idle_roles"
          tags: [ray_cluster]

        - name: Serve
          ansible.builtin.include_role:
            name: dgx_spark.vllm.vllm_serve
            rolespec_validate: false
            apply:
              tags: [vllm_serve]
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
          dgx_spark.vllm._look:
            state: released
          when: _spark_look.holds_lease | default(false)
          tags: [always]
