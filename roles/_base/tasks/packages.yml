---
# Not the apt module: it fails on any dead source, and before ansible-core 2.19 it does not wait for dpkg's lock.
- name: Install missing packages
  when: not ansible_check_mode
  environment: >-
    {{ _spark.system.nodes[inventory_hostname].download_env | combine(_base_apt_env, _base_more_env | default({})) }}
  vars:
    _base_apt_env: {DEBIAN_FRONTEND: noninteractive, LC_ALL: C.UTF-8, NEEDRESTART_SUSPEND: "1"}
  block:
    - name: Say what apt is to install
      dgx_spark.vllm._node:
        state: installing
        packages: "{{ _base_packages }}"

    # The DGX Dashboard's updater holds apt's locks after a boot.
    - name: Refresh the package lists, once no other program uses apt # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: [apt-get, update, --quiet]
      register: _base_refresh
      until: "'Could not get lock' not in _base_refresh.stderr"
      retries: 120
      delay: 5
      changed_when: false
      failed_when: false

    - name: Install the packages, once no other program uses apt # noqa: command-instead-of-module
      ansible.builtin.command:
        argv: "{{ _base_install.split() + _base_packages }}"
      vars:
        _base_install: >-
          apt-get install --yes --quiet --no-install-recommends --no-remove
          -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold --
      register: _base_installed
      until: "'Could not get lock' not in _base_installed.stderr"
      retries: 120
      delay: 5
      changed_when: _base_installed.rc == 0
      failed_when: false

    - name: Say why apt failed
      ansible.builtin.fail:
        msg: |-
          {{ inventory_hostname }}: apt could not install {{ _base_packages | join(', ') }}.
          {{ _base_installed.stderr | default(_base_installed.msg, true) }}
          {% if _base_refresh.stderr %}
          Before that, `apt-get update` said:
          {{ _base_refresh.stderr }}
          {% endif %}
          Mend what apt names on that node, and run again.
      when: _base_installed.rc != 0

# apt cannot say what it would do before its lists are fetched.
- name: Install missing packages with apt
  ansible.builtin.debug:
    msg: "apt would install {{ _base_packages | join(', ') }}"
  changed_when: true
  when: ansible_check_mode
