---
# Changes that fail and files that are damaged, on a cluster that serves. Its tests build on each other.
scenario:
  test_sequence: [verify]
