---
# Nodes as earlier releases left them, upgraded and then uninstalled. Its tests build on each other.
scenario:
  test_sequence: [verify]
