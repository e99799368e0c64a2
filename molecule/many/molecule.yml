---
# Several models, replicas and keys behind one HTTPS address.
scenario:
  test_sequence: [verify]
