---
# The lab itself, and the roles that need neither a model nor vLLM.
ansible:
  cfg:
    defaults:
      host_key_checking: true
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/.lab/default/sparks.ini
provisioner:
  options:
    tags: cuda_env,cx7_netplan
scenario:
  test_sequence: [create, check, converge, idempotence, verify, destroy]
