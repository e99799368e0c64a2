---
- name: Store the units, the set-up and the watchdog's settings
  dgx_spark.vllm._deployment:
    name: "{{ _server_name }}"
    state: present
    plan: "{{ _spark }}"
    switch: "{{ _server_switch | default(omit) }}"
    units:
      ray: "{{ lookup('ansible.builtin.template', 'service.j2', template_vars={'service': 'ray'}) }}"
      vllm: "{{ lookup('ansible.builtin.template', 'service.j2', template_vars={'service': 'vllm'}) }}"
