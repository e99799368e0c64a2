---
- name: Lift the old cap
  ansible.builtin.systemd_service:
    name: "{{ _spark.system.clock_unit | basename }}"
    state: stopped
    enabled: false
  when: _spark.facts[inventory_hostname].system.has_clock_unit

- name: Remove the cap's unit
  ansible.builtin.file:
    path: "{{ _spark.system.clock_unit }}"
    state: absent
  when: _cuda_env_clock_mhz | int == 0

- name: Cap the clock
  when: _cuda_env_clock_mhz | int > 0
  block:
    - name: Write the cap's unit
      ansible.builtin.template:
        src: gpu-clock.service.j2
        dest: "{{ _spark.system.clock_unit }}"
        owner: root
        group: root
        mode: "0644"

    - name: Set the cap, now and at each boot
      ansible.builtin.systemd_service:
        name: "{{ _spark.system.clock_unit | basename }}"
        state: started
        enabled: true
        daemon_reload: true
      when: not ansible_check_mode
  rescue:
    - name: Read why the driver refused
      ansible.builtin.command:
        argv: [journalctl, --quiet, --output=cat, --lines=3, "_SYSTEMD_UNIT={{ _spark.system.clock_unit | basename }}"]
      register: _cuda_env_refusal
      changed_when: false

    - name: Stop at a cap that is not in force
      ansible.builtin.fail:
        msg: >-
          The GPU's clock could not be capped at {{ _cuda_env_clock_mhz }} MHz, and has no cap now:
          {{ _cuda_env_refusal.stdout or ansible_failed_result.msg }}
          Check the driver with --tags doctor, or remove the cap from the inventory.
