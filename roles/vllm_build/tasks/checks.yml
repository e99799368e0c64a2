---
- name: Check the release everywhere before it becomes current anywhere
  any_errors_fatal: true
  vars:
    _vllm_build_kernels: "{{ _spark.kernels.nodes.get(inventory_hostname, {'packages': [], 'is_checked': true}) }}"
  block:
    - name: Install NVIDIA's forward-compatibility libraries
      ansible.builtin.include_role:
        name: dgx_spark.vllm._base
        tasks_from: packages
      vars:
        _base_packages: "{{ _vllm_build_kernels.packages }}"
      when: _vllm_build_kernels.packages | length > 0

    - name: Compile and load kernels as a start will
      dgx_spark.vllm._release:
        state: checked
      when: not _vllm_build_kernels.is_checked

    - name: Import the models' classes and processors
      dgx_spark.vllm._release:
        state: imported
      when: inventory_hostname in _spark.unimported
