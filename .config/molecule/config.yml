---
# What all scenarios share. A scenario adds an empty molecule.yml, a lab.yml and its tests.
# With prerun, molecule would replace the links under collections/ with a copy.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/lab/playbooks/create.yml
    converge: ${MOLECULE_PROJECT_DIRECTORY}/site.yml
    destroy: ${MOLECULE_PROJECT_DIRECTORY}/molecule/lab/playbooks/destroy.yml
scenario:
  create_sequence: [create]
  converge_sequence: [create, converge]
  destroy_sequence: [destroy]
  # Creating a lab removes what is left of the last one.
  test_sequence: [create, verify, destroy]
verifier:
  name: testinfra
  options:
    v: true
    durations: "5"
