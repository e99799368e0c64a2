---
- name: Check the kernels everywhere before the release becomes current anywhere
  any_errors_fatal: true
  block:
    - name: Install NVIDIA's forward-compatibility libraries
      ansible.builtin.include_role:
        name: dgx_spark.vllm._base
        tasks_from: packages
      vars:
        _base_packages: "{{ _spark.kernels.nodes[inventory_hostname].packages }}"
      when: _spark.kernels.nodes[inventory_hostname].packages | length > 0

    - name: Compile and load kernels as a start will
      dgx_spark.vllm._release:
        state: checked
        plan: "{{ _spark }}"
      when: not _spark.kernels.nodes[inventory_hostname].is_checked
