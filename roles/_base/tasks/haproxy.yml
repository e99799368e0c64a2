---
# The package would start and enable haproxy.service, which may be an owner's own. The gateway has another unit.
- name: See whether haproxy.service starts at boot # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: [systemctl, is-enabled, haproxy.service]
  register: _base_haproxy
  changed_when: false
  failed_when: false
  check_mode: false

- name: Install with no service started
  block:
    - name: Install packages
      ansible.builtin.include_tasks: packages.yml
      vars:
        _base_more_env: {SYSTEMD_OFFLINE: "1"}

  always:
    - name: Keep the package's own haproxy.service off # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: [systemctl, disable, haproxy.service]
      register: _base_disabled
      changed_when: "'Removed' in _base_disabled.stderr"
      failed_when: false
      when: _base_haproxy.stdout not in ('enabled', 'masked')
